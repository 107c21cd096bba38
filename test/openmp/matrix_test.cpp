// Runs every program of test/programs, from every compiler, on every plugin and in every copy mode.
#include <algorithm>
#include <array>

#include "test/openmp/matrix.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

const std::vector<Configuration> defaults = {
    {"host", "host", "x86_64"}, {"amdgpu", "amdgpu", "gfx90a"}, {"cuda", "cuda", "sm_90"}};

std::vector<Configuration> configurations() {
  std::vector<Configuration> all = defaults;
  const std::vector<std::string> modes = {"auto", "engine", "kernel"};
  for (const std::string& mode : modes)
    all.push_back({"cuda_" + mode, "cuda", "sm_90", {{"BATON_COPY", mode}}, false});
  for (const std::string& mode : modes) {
    for (const std::string svm : {"0", "1"}) {
      const Environment settings = {{"BATON_COPY", mode}, {"HSA_USE_SVM", svm}};
      all.push_back({("amdgpu_" + mode).append("_svm" + svm), "amdgpu", "gfx90a", settings, false});
    }
  }
  for (const std::string& mode : modes) {
    const Environment settings = {{"BATON_COPY", mode}, {"BATON_SIM_ARCH", "gfx942"}};
    const bool ordinary_driver = mode == "auto";
    all.push_back({"gfx942_" + mode, "amdgpu", "gfx942", settings, ordinary_driver, "gfx942"});
  }
  return all;
}

// Sanitizers are slow, and see only Baton's code. Besides clang 19, they take one compiler for each
// other way of calling the runtime, on the host.
bool in_matrix(int clang, const Configuration& configuration) {
  if (configuration.target == "gfx942") return clang == 19 && !is_sanitized();
  const bool suits_sanitizers =
      clang == 19 || (configuration.plugin == "host" && (clang == 16 || clang == 22));
  return is_built_for(clang, configuration) && (suits_sanitizers || is_full || !is_sanitized());
}

Command on_baton(const Program& program, const std::string& plugin,
                 const std::vector<std::string>& arguments) {
  return program.on_baton(plugin, arguments);
}

const Matrix matrix{configurations(), in_matrix, on_baton};
const bool is_registered = (register_matrix(matrix), true);

// Its cases concern neither the copy modes nor the driver, so the defaults are enough.
const Matrix by_default{defaults, in_matrix, on_baton};
const bool has_corners =
    (register_program(by_default, "corners 19,22 host,amdgpu,cuda cases"), true);

const bool has_groupprivate = (register_program(by_default, "groupprivate 23 amdgpu cases"), true);

// The cases with deferred constructs run once more, with libbaton-tasks.so in front of libomp.
const Matrix with_task_library{
    {{"host_tasks", "host", "x86_64"},
     {"amdgpu_tasks", "amdgpu", "gfx90a"},
     {"cuda_tasks", "cuda", "sm_90"}},
    [](int clang, const Configuration& configuration) {
      const bool is_oldest_or_newest = clang == 16 || clang == 23;
      return in_matrix(clang, configuration) &&
             (clang == 19 || (is_oldest_or_newest && !is_sanitized()));
    },
    [](const Program& program, const std::string& plugin,
       const std::vector<std::string>& arguments) {
      return with_tasks(program.on_baton(plugin, arguments));
    },
    [](const Program&, const Configuration&, const Case& each, const Command&) {
      const auto is_named = [&](const char* word) { return contains(each.arguments[0], word); };
      return !each.arguments.empty() &&
             std::ranges::none_of(std::array{"nowait", "deferred", "async", "depend"}, is_named);
    }};
const bool has_deferred_cases =
    (register_matrix(with_task_library, {"concurrency", "device_failures", "regions", "routines"}),
     true);

}  // namespace
}  // namespace baton::test
