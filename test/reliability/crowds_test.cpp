// Generated programs whose threads share data, and whose kernels wait for each other.
#include <array>

#include "test/support/expect.h"

namespace baton::test {
namespace {

Command crowds_on(const char* plugin, int first_seed, int programs, int clang = 19) {
  Command command = Program{"crowds", clang}.on_baton(
      plugin, {std::to_string(first_seed), std::to_string(programs)});
  if (is_full) command.limit_seconds = 900;
  return command;
}

// Every second run has thresholds so low that the programs' small arrays take every route.
void run_crowds_on_simulator(const char* plugin, const char* target, int full_runs) {
  if (const auto why = Program{"crowds"}.missing(target); !why.empty()) GTEST_SKIP() << why;
  const Environment low_thresholds = {{"BATON_KERNEL_COPY_SIZE", "256"},
                                      {"BATON_PINNED_PROBE_SIZE", "1K"},
                                      {"BATON_DIRECT_COPY_SIZE", "5K"},
                                      {"BATON_STAGING_SIZE", "4K"}};
  const int programs = is_full ? 25 : seeds_of(4);
  for (int run = 0; run < (is_full ? full_runs : 6); ++run) {
    const Command command =
        crowds_on(plugin, 100'000 + run * programs, programs)
            .with({{"BATON_SIM_SEED", std::to_string(run)},
                   {"BATON_COPY", std::array{"auto", "engine", "kernel"}[run % 3]}})
            .with(run % 2 ? low_thresholds : Environment{});
    EXPECT_GT(expect_pass(command).counts.at("dispatches"), 0);
  }
}

TEST(GeneratedCrowds, AgreeWithTheModelOnTheHostPlugin) {
  expect_pass(crowds_on("host", 0, is_full ? 14'000 : seeds_of(200)));
}

// From version 22, clang lists attachments as items of their own.
TEST(GeneratedCrowds, AgreeWithTheModelWhenClang22BuildsThem) {
  if (const auto why = Program{"crowds", 22}.missing(); !why.empty()) GTEST_SKIP() << why;
  expect_pass(crowds_on("host", 50'000, is_full ? 4'000 : seeds_of(100), 22));
}

TEST(GeneratedCrowds, AgreeWithTheModelOnAmd) { run_crowds_on_simulator("amdgpu", "gfx90a", 48); }
TEST(GeneratedCrowds, AgreeWithTheModelOnCuda) { run_crowds_on_simulator("cuda", "sm_90", 36); }

}  // namespace
}  // namespace baton::test
