// The simulated MI300 beyond the matrix. Stock libomptarget works on the real one, so its passing
// here shows that the simulator asks nothing unreal of gfx942 code.
#include "test/support/expect.h"

namespace baton::test {
namespace {

class Mi300 : public testing::Test {
 protected:
  void SetUp() override {
    if (const std::string why = regions.missing("gfx942"); !why.empty()) GTEST_SKIP() << why;
  }

  static Program for_gfx942(const std::string& name) { return {name, 19, "gfx942"}; }

  static Outcome expect_pass_on(const std::string& gpu, const Command& command) {
    Outcome outcome = expect_pass(command.with({{"BATON_SIM_ARCH", gpu}}));
    EXPECT_GT(outcome.counts.at("wave_instructions"), 0) << outcome;
    return outcome;
  }

  static void run_on_stock(int version, const std::string& gpu) {
    if (const std::string why = missing_stock(version); !why.empty()) GTEST_SKIP() << why;
    const std::pair<std::string, std::vector<std::string>> runs[] = {
        {"arith_calls", {}},
        {"arith_double", {}},
        {"arith_float", {}},
        {"arith_integers", {}},
        {"regions", {"medium_arrays", "2"}},
        {"regions", {"reduction", "2"}},
        {"kernels", {"forty_arguments_arrive_in_order"}},
        {"kernels", {"recursion_needs_a_stack"}}};
    for (const auto& [name, arguments] : runs) {
      const Command command = for_gfx942(name).on_stock(version, arguments);
      for (const char* seed : {"0", "1"})
        expect_pass_on(gpu, command.with({{"BATON_SIM_SEED", seed}}));
    }
  }
};

// Stock 19 heeds only an agent's last ISA, so it needs a driver that lists no generic one.
TEST_F(Mi300, Stock19RunsThePrograms) { run_on_stock(19, "gfx942:nogeneric"); }
TEST_F(Mi300, Stock22RunsThePrograms) { run_on_stock(22, "gfx942"); }

TEST_F(Mi300, TheCopyKernelMovesAllOfARegionsData) {
  const Command command = for_gfx942("regions").on_baton("amdgpu", {"medium_arrays", "2"});
  const auto engine_copies = [&](const char* mode) {
    return expect_pass_on("gfx942", command.with({{"BATON_COPY", mode}}))
        .counts.at("engine_copies");
  };
  EXPECT_EQ(engine_copies("kernel"), 0);
  EXPECT_GT(engine_copies("engine"), 0);
}

TEST_F(Mi300, ARegionOnAnApuIsOneDispatchAndNoCopy) {
  const auto counts_after = [](const char* repeats) {
    const Command command = for_gfx942("regions").on_baton("amdgpu", {"medium_arrays", repeats});
    return expect_pass_on("gfx942:apu", command.with({{"HSA_XNACK", "1"}})).counts;
  };
  const Counts one = counts_after("1");
  const Counts four = counts_after("4");
  EXPECT_EQ(four.at("dispatches") - one.at("dispatches"), 3);
  EXPECT_EQ(four.at("engine_copies"), 0);
}

}  // namespace
}  // namespace baton::test
