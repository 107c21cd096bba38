// `baton tune`: how it chooses, and what it prints.
#include "common/base/settings.h"
#include "test/support/expect.h"
#include "tools/tune/choice.h"

namespace baton::test {
namespace {

using tools::RoutePair;
using tools::Timing;

Timing around(double median, double spread = 0.1) {
  return {median - spread, median, median + spread};
}

const RoutePair small_wins{around(10), around(20)};
const RoutePair large_wins{around(20), around(10)};
const RoutePair noisy{around(10, 5), around(14, 5)};

TEST(TuneChoice, QuartilesIgnoreOutliers) {
  const Timing timing = Timing::of({900, 4, 5, 1, 6, 3, 7, 8});
  EXPECT_EQ((std::array{timing.low, timing.median, timing.high}), (std::array{4.0, 6.0, 7.0}));
}

TEST(TuneChoice, TheDefaultStaysWithinNoise) {
  EXPECT_EQ(tools::choose_fastest(std::array{around(20), around(12), around(10)}, 0), 2);
  EXPECT_EQ(tools::choose_fastest(std::array{around(14, 5), around(10, 5)}, 0), 0);
  EXPECT_EQ(tools::choose_fastest(std::array{around(100), around(97)}, 0), 0);
  for (const std::size_t count : {0, 1, 3})
    EXPECT_EQ(tools::choose_crossover(std::array{noisy, noisy, noisy}, count), count);
}

TEST(TuneChoice, ACrossoverMovesNoFurtherThanTheEvidence) {
  const std::array sizes = {small_wins, noisy, noisy, large_wins, large_wins};
  EXPECT_EQ(tools::choose_crossover(sizes, 0), 1);
  EXPECT_EQ(tools::choose_crossover(sizes, 2), 2);
  EXPECT_EQ(tools::choose_crossover(sizes, 5), 3);
  EXPECT_EQ(tools::choose_crossover(std::array{small_wins, small_wins}, 1), 2);
  EXPECT_EQ(tools::choose_crossover(
                std::array{large_wins, small_wins, large_wins, large_wins, large_wins}, 5),
            2);
}

TEST(Tune, OnASimulatorItPrintsTheDefaultsAndSaysWhy) {
  for (const auto& [plugin, route] : {std::pair("amdgpu", "kernel"), std::pair("cuda", "staged")}) {
    const Outcome outcome = expect_end(baton_command({"tune", "--sim", "--plugin", plugin}), 0,
                                       {"times mean nothing", route, "direct", "sleep"});
    Environment exported;
    for (const std::string& line : split(outcome.out, '\n')) {
      ASSERT_TRUE(line.starts_with("export BATON_")) << outcome;
      const auto assignment = split(split(line, ' ').at(1), '=');
      exported[assignment.at(0)] = assignment.at(1);
    }
    ASSERT_GE(exported.size(), 3) << outcome;
    const auto parsed = parse_settings([&](const char* name) {
      return exported.contains(name) ? exported[name].c_str() : nullptr;
    });
    ASSERT_TRUE(parsed) << outcome;
    EXPECT_EQ(parsed->thresholds, Thresholds());
    EXPECT_FALSE(parsed->policy.waits_sleep);
  }
}

TEST(Tune, NoticesTheSimulatedKernelDriver) {
  if (is_sanitized()) GTEST_SKIP() << "sanitizer builds leave out the simulated kernel driver";
  expect_end(baton_command({"run", "--sim-kfd", "--", build_dir() + "/bin/baton", "tune"}), 0,
             {"times mean nothing", "BATON_KERNEL_ARGUMENTS", "device"});
}

TEST(Tune, PrintsNoSettingWithoutAWorkingGpu) {
  const Command on_amd = baton_command({"tune", "--sim", "--plugin", "amdgpu"});
  EXPECT_EQ(expect_end(on_amd.with({{"BATON_SIM_FAIL", "fault:400"}}), 1, {"memory fault"}).out,
            "");
  EXPECT_EQ(expect_end(on_amd.with({{"BATON_SIM_DEVICES", "0"}}), 1, {"no GPU to tune"}).out, "");
  EXPECT_EQ(expect_end(baton_command({"tune", "--plugin", "host"}), 0, {"nothing to tune"}).out,
            "");
}

}  // namespace
}  // namespace baton::test
