// Runs cases.F90 and the Fortran example from each flang. A flang has the number, the libomp and
// the device runtime of its clang, so the tests are named as that clang's are.
#include "test/openmp/matrix.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

const std::string versions = BATON_FLANG_VERSIONS;

const Matrix matrix{
    {{"host", "host", "x86_64", {}, true, "x86_64"},
     {"amdgpu", "amdgpu", "gfx90a", {}, true, "gfx90a"},
     {"amdgpu_seeded", "amdgpu", "gfx90a", {}, false, "gfx90a"}},
    is_built_for,
    [](const Program& program, const std::string& plugin,
       const std::vector<std::string>& arguments) { return program.on_baton(plugin, arguments); }};

const bool is_registered =
    (register_program(matrix, "fortran " + versions + " host,amdgpu cases"),
     register_program(matrix, "heat " + versions + " host,amdgpu whole"), true);

TEST(Fortran, NowaitRunsWithTheTaskLibrary) {
  if (!contains(versions, "22")) GTEST_SKIP() << "no flang 22: run scripts/toolchains";
  for (const Configuration& each : matrix.configurations) {
    const Program program{"fortran", 22, each.folder};
    if (each.ordinary_driver && is_built_for(program.clang, each))
      expect_pass(with_tasks(program.on_baton(each.plugin, {"nowait_chain"})));
  }
}

// Without a flang the tests above do not exist, so this is also the one that says why.
TEST(Fortran, HostKernelsRunOnStockToo) {
  if (versions.empty()) GTEST_SKIP() << "no flang: run scripts/toolchains";
  for (const std::string& text : split(versions, ',')) {
    const int version = std::stoi(text);
    expect_pass(Program{"heat", version, "x86_64"}.on_stock(version));
  }
}

}  // namespace
}  // namespace baton::test
