// A program that links against LLVM's runtime must find every symbol in Baton.
#include <set>

#include "test/support/expect.h"

namespace baton::test {
namespace {

using Names = std::set<std::string>;

// Each as name@@version.
Names symbols_of(const std::string& library) {
  const Outcome listing = run({"nm", {"-D", "--defined-only", "--format=just-symbols", library}});
  EXPECT_EQ(listing.status, 0) << listing;
  const std::vector<std::string> lines = split(listing.out, '\n');
  return {lines.begin(), lines.end()};
}

Names exports_of_baton() { return symbols_of(lib_dir() + "/libomptarget.so"); }

// Stock 17 to 19 export some of their OMPT internals to their own plugins.
bool is_for_stock_plugins(const std::string& symbol) {
  return symbol.starts_with("ompt_libomptarget_connect@") ||
         symbol.starts_with("_ZN4llvm3omp6target4ompt");
}

class StockExports : public testing::TestWithParam<int> {};

TEST_P(StockExports, AreAllInBaton) {
  if (const std::string why = missing_stock(GetParam()); !why.empty()) GTEST_SKIP() << why;
  const Names ours = exports_of_baton();
  const Names theirs = symbols_of(toolchain_dir(GetParam()) + "/stock/libomptarget.so");
  ASSERT_TRUE(theirs.contains("__tgt_target_kernel@@VERS1.0"));
  for (const std::string& symbol : theirs)
    EXPECT_TRUE(ours.contains(symbol) || is_for_stock_plugins(symbol)) << symbol;
}

INSTANTIATE_TEST_SUITE_P(Versions, StockExports, testing::Values(16, 17, 18, 19, 22),
                         testing::PrintToStringParamName());

// No stock 23 runs on Debian 12. Its header says what it adds for programs to call.
TEST(Exports, EveryRoutineOfTheNewestHeaderIsInLibompOrBaton) {
  if (const std::string why = Program{"", 23}.missing(); !why.empty()) GTEST_SKIP() << why;
  Names defined;
  for (const Names& names :
       {exports_of_baton(), symbols_of(toolchain_dir(23) + "/libomp/libomp.so")})
    for (const std::string& symbol : names) defined.insert(symbol.substr(0, symbol.find('@')));

  const Outcome declared = run({"grep",
                                {"-oP", R"(^\s*extern .*CONVENTION\W+\K(llvm_)?omp_\w+)",
                                 toolchain_dir(23) + "/include/omp.h"}});
  ASSERT_TRUE(contains(declared.out, "omp_get_gprivate_limit")) << declared;
  for (const std::string& routine : split(declared.out, '\n'))
    EXPECT_TRUE(defined.contains(routine)) << routine;
}

TEST(Exports, TheGroupprivateLimitIsTheSharedMemoryOfATeam) {
  const Program limits{"limits"};
  if (const std::string why = limits.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  expect_end(limits.on_baton("amdgpu"), 0, {"65536 bytes\nPASS", "omp_get_gprivate_limit failed"});
  EXPECT_EQ(expect_pass(limits.on_baton("host")).out, "0 bytes\nPASS\n");
}

}  // namespace
}  // namespace baton::test
