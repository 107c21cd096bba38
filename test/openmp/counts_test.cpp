// What a region costs in driver operations, counted by the simulated AMD driver.
#include <gtest/gtest.h>

#include "test/support/counts.h"
#include "test/support/offload.h"

namespace baton::test {
namespace {

const Environment engine_mode = {{"BATON_COPY", "engine"}};

Command scenario(const std::string& name, const std::string& repeats = "REPEATS") {
  return regions.on_baton("amdgpu", {name, repeats});
}

Counts totals(const Command& command) {
  const Outcome outcome = run(command);
  EXPECT_TRUE(outcome.passed()) << outcome;
  return outcome.counts;
}

class AmdCounts : public testing::Test {
 protected:
  void SetUp() override {
    if (const std::string why = regions.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  }
};

struct Budget {
  const char* scenario;
  int engine_copies;
  int locks;
  int driver_calls;
};

TEST_F(AmdCounts, WarmRegionsKeepToTheirBudgets) {
  const Budget budgets[] = {
      {"scalar", 0, 0, 8},        {"small_arrays", 0, 0, 8}, {"medium_arrays", 8, 0, 40},
      {"large_arrays", 8, 8, 80}, {"resident", 0, 0, 10},    {"reduction", 0, 0, 8},
  };
  for (const Budget& budget : budgets) {
    SCOPED_TRACE(budget.scenario);
    const auto cost = counts_per_region(scenario(budget.scenario));
    EXPECT_EQ(cost.at("waits"), 1);
    EXPECT_LE(cost.at("engine_copies"), budget.engine_copies);
    EXPECT_LE(cost.at("driver_calls"), budget.driver_calls);
    EXPECT_EQ(cost.at("locks"), budget.locks);
    for (const char* never : {"hidden_waits", "handler_hops", "allocations", "signals_created",
                              "executables_created"}) {
      EXPECT_EQ(cost.at(never), 0) << never;
    }
  }
}

TEST_F(AmdCounts, SmallArraysShareOneCopyEachWayInEngineMode) {
  EXPECT_EQ(counts_per_region(scenario("small_arrays").with(engine_mode)).at("engine_copies"), 2);
}

TEST_F(AmdCounts, EngineModeWaitsOncePerRegionWhateverTheSeed) {
  for (const char* name : {"scalar", "small_arrays", "resident", "reduction"}) {
    for (int seed = 0; seed < seeds_of(50); ++seed) {
      const Command command =
          scenario(name).with(engine_mode).with({{"BATON_SIM_SEED", std::to_string(seed)}});
      const auto cost = counts_per_region(command, 1, 4);
      EXPECT_EQ(cost.at("waits"), 1) << name << " with seed " << seed;
      EXPECT_EQ(cost.at("hidden_waits"), 0) << name << " with seed " << seed;
    }
  }
}

TEST_F(AmdCounts, LargeDownloadsInEngineModeCostASecondWait) {
  EXPECT_EQ(counts_per_region(scenario("medium_arrays").with(engine_mode)).at("waits"), 1);
  EXPECT_EQ(counts_per_region(scenario("large_arrays").with(engine_mode)).at("waits"), 2);
}

TEST_F(AmdCounts, KernelArgumentsGoToTheDeviceOnRequestIfTheHostCanWriteThere) {
  const Environment on_device = {{"BATON_KERNEL_ARGUMENTS", "device"}};
  for (const char* mode : {"auto", "engine"}) {
    const Command reachable = scenario("small_arrays", "3")
                                  .with({{"BATON_SIM_ARCH", "gfx90a:apu"}, {"BATON_COPY", mode}});
    const Counts usual = totals(reachable), moved = totals(reachable.with(on_device));
    EXPECT_GT(moved.at("peak_device_bytes"), usual.at("peak_device_bytes")) << mode;
    EXPECT_LT(moved.at("peak_pinned_bytes"), usual.at("peak_pinned_bytes")) << mode;
  }
  const Outcome refused = run(scenario("scalar", "1").with(on_device));
  EXPECT_TRUE(refused.status == 1 && refused.says("large BAR")) << refused;
}

TEST_F(AmdCounts, WaitsSpinUnlessToldToSleep) {
  const std::pair<Environment, int> sleeps_by_setting[] = {
      {{{"LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT", "60000000"}}, 0},
      {{{"LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT", "0"}}, 1},
      {{{"BATON_WAIT", "sleep"}}, 1},
      {{}, 0}};
  for (const auto& [setting, sleeps] : sleeps_by_setting) {
    const auto cost = counts_per_region(scenario("scalar").with(setting));
    EXPECT_EQ(cost.at("waits"), 1);
    EXPECT_EQ(cost.at("sleeping_waits"), sleeps);
  }
}

TEST_F(AmdCounts, RegionWithNothingToCopyIsOnePacket) {
  for (const Environment& mode : {Environment{}, engine_mode}) {
    const auto cost = counts_per_region(scenario("empty_region").with(mode));
    EXPECT_EQ(cost.at("packets"), 1);
    EXPECT_EQ(cost.at("engine_copies"), 0);
    EXPECT_EQ(cost.at("waits"), 1);
  }
}

TEST_F(AmdCounts, DataConstructWithNothingToCopyCallsNoDriver) {
  EXPECT_EQ(counts_per_region(scenario("empty_data")).at("driver_calls"), 0);
}

// These use engine mode, where the program's image is the only code to load.
TEST_F(AmdCounts, RepeatsCreateOneExecutable) {
  const Counts counts = totals(scenario("scalar", "1000").with(engine_mode));
  EXPECT_EQ(counts.at("dispatches"), 1000);
  EXPECT_EQ(counts.at("executables_created"), 1);
}

TEST_F(AmdCounts, RacingThreadsCreateOneExecutable) {
  for (int seed = 0; seed < 10; ++seed) {
    const Command command = scenario("racing_threads", "1").with(engine_mode);
    const Counts counts = totals(command.with({{"BATON_SIM_SEED", std::to_string(seed)}}));
    EXPECT_EQ(counts.at("executables_created"), 1) << "seed " << seed;
  }
}

TEST_F(AmdCounts, UnusedDevicesCostNoResources) {
  const Counts alone = totals(scenario("scalar", "2").with({{"BATON_SIM_DEVICES", "1"}}));
  const Counts among_four =
      totals(regions.on_baton("amdgpu", {"scalar", "2", "2"}).with({{"BATON_SIM_DEVICES", "4"}}));
  EXPECT_EQ(among_four.at("devices_used"), 1);
  for (const char* resource :
       {"queues_created", "executables_created", "allocations", "signals_created"}) {
    EXPECT_EQ(among_four.at(resource), alone.at(resource)) << resource;
  }
}

TEST_F(AmdCounts, ProgramThatNeverOffloadsStartsNoDriver) {
  const Outcome outcome = run(Program{"lifetime", 19}.on_baton("amdgpu", {"--list"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_TRUE(outcome.counts.empty());
}

}  // namespace
}  // namespace baton::test
