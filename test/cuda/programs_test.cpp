// OpenMP programs on the simulated CUDA driver: stock's answers, and what Baton's regions cost.
#include "test/cuda/support.h"
#include "test/support/counts.h"
#include "test/support/offload.h"

namespace baton::test {
namespace {

// Stock's plugins work on real GPUs, so they show that the simulator asks nothing unreal.
void check_stock(int version, int clang, const Environment& settings = {}) {
  const Program regions{"regions", clang};
  for (const std::string& why : {regions.missing("sm_90"), missing_stock(version)})
    if (!why.empty()) GTEST_SKIP() << why;
  // Stock numbers its four x86-64 devices first. With AMD's hidden, ours are 4 and 5.
  int run_number = 0;
  for (const char* scenario : {"scalar", "small_arrays", "large_arrays", "resident", "reduction"}) {
    for (const int seed : {0, ++run_number}) {
      const Outcome outcome = run(regions.on_stock(version, {scenario, "2", seed == 0 ? "4" : "5"})
                                      .with(settings)
                                      .with({{"ROCR_VISIBLE_DEVICES", "-1"}})
                                      .with({{"BATON_SIM_SEED", std::to_string(seed)}}));
      ASSERT_TRUE(outcome.passed()) << outcome;
      EXPECT_EQ(outcome.counts.at("calls_cuLaunchKernel"), 2) << outcome;
      EXPECT_EQ(outcome.counts.at("dispatches"), 2) << outcome;
    }
  }
}

TEST(StockOnCuda, Version16) { check_stock(16, 16); }
TEST(StockOnCuda, Version16OldPlugin) {
  check_stock(16, 16, {{"LIBOMPTARGET_NEXTGEN_PLUGINS", "0"}});
}
TEST(StockOnCuda, Version22) { check_stock(22, 19); }

// Such a driver may also have unmapped the staging memory.
TEST(CudaAtExit, OffloadAfterTheDriverHasShutDownIsAnErrorThatAnEarlyStartAvoids) {
  const Program program{"cuda_kernels", 19};
  if (const std::string why = program.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  int refusals = 0;
  for (int seed = 0; seed < 12; ++seed) {
    const Command command =
        program.on_baton("cuda").with({{"BATON_SIM_SEED", std::to_string(seed)}});
    const Outcome outcome = run(command);
    if (outcome.passed()) continue;
    EXPECT_TRUE(seed != 0 && has(outcome.err, "the driver has shut down")) << outcome;
    EXPECT_TRUE(has(outcome.err, "set BATON_START=early")) << outcome;
    const Outcome early = run(command.with({{"BATON_START", "early"}}));
    EXPECT_TRUE(early.passed() && early.counts.at("dispatches") > 0) << early;
    ++refusals;
  }
  EXPECT_GT(refusals, 0);
}

TEST(CudaFaults, EachFailedCallEndsInTheRightAnswerOrAnErrorThatNamesIt) {
  const Program program{"cuda_kernels", 19};
  if (const std::string why = program.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  const Command command = program.on_baton("cuda").with({{"BATON_SIM_DEVICES", "1"}});
  const std::int64_t calls = run(command).counts.at("fallible_calls");
  ASSERT_GT(calls, 50);
  for (std::int64_t call = 1; call <= calls; ++call) {
    const Outcome outcome =
        run(command.with({{"BATON_SIM_FAIL", fmt::format("call:any:{}", call)}}));
    EXPECT_TRUE(outcome.passed() ||
                (outcome.status == 1 && has(outcome.err, "failed with CUDA_ERROR_OUT_OF_MEMORY")))
        << outcome;
  }
}

TEST(CudaFaults, CachedMemoryGoesBackWhenAnyCallRunsOut) {
  if (const std::string why = regions.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  const Command command = regions.on_baton("cuda", {"after_a_free", "2"});
  ASSERT_EQ(run(command).counts.at("frees"), 0);
  for (const std::string call : {"cuModuleLoadDataEx", "cuModuleGetFunction",
                                 "cuModuleGetGlobal_v2", "cuStreamCreate", "cuLaunchKernel"}) {
    const Outcome outcome = run(command.with({{"BATON_SIM_FAIL", "call:" + call}}));
    ASSERT_TRUE(outcome.passed()) << outcome;
    EXPECT_EQ(outcome.counts.at("injected_failures"), 1) << call;
    EXPECT_GT(outcome.counts.at("frees"), 0) << call;
  }
}

TEST(CudaCounts, FillIsOneDriverCall) {
  const Program routines{"routines", 19};
  if (const std::string why = routines.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  const Outcome outcome = run(routines.on_baton("cuda", {"memset_of_many_megabytes"}));
  ASSERT_TRUE(outcome.passed()) << outcome;
  EXPECT_EQ(outcome.counts.at("calls_cuMemsetD8Async"), 1);
  EXPECT_LT(outcome.counts.at("peak_pinned_bytes"), 2 << 20);
}

TEST(CudaCounts, WaitsSleepOnRequestWithoutChangingTheContext) {
  if (const std::string why = regions.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  for (const auto& [policy, sleeps] : {std::pair("spin", 0), std::pair("sleep", 1)}) {
    const Command command = regions.on_baton("cuda", {"scalar", "REPEATS"});
    const auto cost = counts_per_region(command.with({{"BATON_WAIT", policy}}));
    EXPECT_EQ(cost.at("waits"), 1);
    EXPECT_EQ(cost.at("sleeping_waits"), sleeps);
    EXPECT_EQ(cost.count("calls_cuDevicePrimaryCtxSetFlags_v2"), 0);
  }
}

TEST(CudaCounts, NowaitConstructsHandTheDriverNothingThatBlocks) {
  if (const std::string why = regions.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  const Command command = regions.on_baton("cuda", {"deferred_large_array", "REPEATS"});
  for (const char* staging : {"16M", "1M"}) {
    const auto cost = counts_per_region(command.with({{"BATON_STAGING_SIZE", staging}}), 1, 3);
    EXPECT_EQ(cost.at("hidden_waits"), 0) << staging;
  }
}

TEST(CudaCounts, WarmRegionsWaitOnceAndAllocateNothing) {
  const std::pair<const char*, int> call_budgets[] = {
      {"scalar", 8}, {"small_arrays", 8}, {"resident", 8}, {"reduction", 8}, {"medium_arrays", 24}};
  for (const int clang : {19, 16}) {
    const Program regions{"regions", clang};
    if (const std::string why = regions.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
    for (const auto& [scenario, calls] : call_budgets) {
      for (const char* seed : {"0", "1", "2"}) {
        SCOPED_TRACE(fmt::format("{}, clang {}, seed {}", scenario, clang, seed));
        const auto cost = counts_per_region(
            regions.on_baton("cuda", {scenario, "REPEATS"}).with({{"BATON_SIM_SEED", seed}}));
        EXPECT_EQ(cost.at("calls_cuLaunchKernel"), 1);
        EXPECT_EQ(cost.at("waits"), 1);
        EXPECT_LE(cost.at("driver_calls"), calls);
        for (const char* never :
             {"hidden_waits", "polls", "allocations", "locks", "queues_created"})
          EXPECT_EQ(cost.at(never), 0) << never;
      }
    }
  }
}

}  // namespace
}  // namespace baton::test
