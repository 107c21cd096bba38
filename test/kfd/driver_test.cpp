// The simulated kernel driver under each release of ROCr: its rings, counts, failures and settings,
// and what a region costs at that level.
#include <csignal>

#include "test/kfd/rocr.h"
#include "test/support/counts.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

constexpr int aborted = 128 + SIGABRT;

class RealRocr : public testing::TestWithParam<Rocr> {
 protected:
  void SetUp() override {
    for (const std::string& why : {GetParam().missing(), regions.missing("gfx90a")})
      if (!why.empty()) GTEST_SKIP() << why;
  }

  static Command scenario(const std::string& name, const Environment& settings = {}) {
    return GetParam().under({build_dir() + "/test/sim/hsa_scenarios", {name}, settings, 60});
  }

  static Command on_baton(const Program& program, const std::vector<std::string>& arguments) {
    Command command = GetParam().under(program.on_baton("amdgpu", arguments));
    command.limit_seconds = 60;
    return command;
  }

  static Command baton(const std::vector<std::string>& arguments) {
    return GetParam().found_by(baton_command(arguments));
  }
};

INSTANTIATE_TEST_SUITE_P(, RealRocr, testing::ValuesIn(tested_releases()),
                         [](const auto& info) { return info.param.name(); });

// test/sim holds the simulated HSA library to the same scenarios.
TEST_P(RealRocr, AgreesWithTheSimulatedLibrary) {
  for (const char* name :
       {"chain", "chains_on_threads", "fill_ring_many_times", "held_kernel_blocks_nothing_else",
        "blocked_ring_holds_up_only_itself", "handler_runs_on_another_thread",
        "shutdown_waits_for_handler", "copy_to_peer", "copy_arguments_are_checked",
        "init_is_counted", "calls_fail_in_child", "handled_fault_lets_host_release_waiter"})
    expect_pass(scenario(name));
  for (const char* name :
       {"copy_pageable", "kernel_reads_pageable", "copy_without_access", "replace_access_list"})
    expect_end(scenario(name), aborted, {"memory fault on device 0", "Memory access fault by GPU"});
  for (const char* name : {"ring_in_child", "destroy_queue_in_child"})
    expect_end(scenario(name), 128 + SIGSEGV);
  if (GetParam().release == "5.2") expect_end(scenario("create_signal_in_child"), 128 + SIGSEGV);
  expect_end(scenario("use_pageable_directly", {{"HSA_XNACK", "1"}}), 0, {"result 1"});
}

// The test that is left out counts heap allocations, and ROCr makes its own in each copy.
TEST_P(RealRocr, ThePluginKeepsVersion2OfTheContract) {
  const Command suite{build_dir() + "/test/plugins/plugins_test",
                      {"--gtest_filter=Plugins/ContractV2*/amdgpu-*AllocatesNothing*"}};
  for (int seed = 0; seed < 4; ++seed) {
    const Command seeded = suite.with({{"BATON_SIM_SEED", std::to_string(seed)}});
    const Outcome outcome = expect_end(GetParam().under(seeded), 0, {"from 3 test suites ran"});
    EXPECT_FALSE(outcome.says("Warning")) << outcome;
  }
}

TEST_P(RealRocr, AChainIsQueuedWhileItsFirstLinkRuns) {
  const Program chains{"chains"};
  const auto waits = [&](const char* rounds) {
    const Command chain = on_baton(chains, {"a_chain_is_queued_while_its_first_link_runs"});
    return expect_pass(with_tasks(chain.with({{"COUNT", rounds}}))).counts.at("waits");
  };
  EXPECT_LE(waits("4") - waits("1"), 3);
  for (const char* name : {"every_kind_of_construct_goes_ahead", "independent_chains_overlap"})
    expect_pass(with_tasks(on_baton(chains, {name})));
  expect_pass(with_tasks(on_baton(Program{"graphs"}, {"0", "12"})));
}

TEST_P(RealRocr, ReportsATrapUnderOldAndNewKernels) {
  for (int seed = 0; seed < 8; ++seed)
    expect_end(scenario("trap", {{"BATON_SIM_SEED", std::to_string(seed)}}), 3,
               {"the kernel trapped", "queue callback: HSA_STATUS_ERROR_EXCEPTION"});
}

TEST_P(RealRocr, StopsAtWhatIsNotSimulatedAndNamesIt) {
  expect_end(scenario("unknown_ioctl"), aborted, {"number 0x7f) is not simulated"});
  expect_end(scenario("unknown_aql_packet"), aborted, {"has AQL type 4, which is not simulated"});
  expect_end(scenario("unknown_sdma_packet"), aborted, {"SDMA operation 1, variant 4"});
}

TEST_P(RealRocr, ProvidesScratch) {
  EXPECT_EQ(expect_pass(scenario("use_scratch")).counts.at("scratch_requests"), 1);
  EXPECT_EQ(expect_pass(scenario("use_large_scratch_three_times")).counts.at("scratch_requests"),
            3);
}

TEST_P(RealRocr, CountsAndTracesWhatAScenarioAdds) {
  const Counts start = expect_pass(scenario("driver_stops_before_destructors")).counts;
  const auto expect_added = [&](const Command& command, const Counts& expected) {
    const Counts totals = expect_pass(command).counts;
    for (const auto& [key, added] : expected)
      EXPECT_EQ(totals.at(key) - start.at(key), added) << key;
  };
  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace";
  expect_added(scenario("chain", {{"BATON_SIM_TRACE", trace}}), {{"waits", 1},
                                                                 {"hidden_waits", 0},
                                                                 {"doorbells", 3},
                                                                 {"packets", 2},
                                                                 {"dispatches", 1},
                                                                 {"barrier_packets", 1},
                                                                 {"engine_copies", 2},
                                                                 {"bytes_copied", 8}});
  EXPECT_EQ(occurrences(read_file(trace), "bytes=4\n"), 2U);
  EXPECT_TRUE(contains(read_file(trace), "grid=1x1x1 group=1x1x1"));
  expect_added(scenario("fill_and_read_back"), {{"waits", 2}, {"hidden_waits", 2}});
  // The scenario checks that it counts as one wait, however often it times out.
  EXPECT_GT(expect_pass(scenario("slow_thread_ends_wait")).counts.at("sleeps"), 0);
}

TEST_P(RealRocr, AWarmRegionTakesOneWait) {
  for (const std::string kind :
       {"scalar", "small_arrays", "resident", "reduction", "large_arrays"}) {
    const auto counts = counts_per_region(on_baton(regions, {kind, "REPEATS"}), 2, 2);
    EXPECT_EQ(counts.at("waits"), 1) << kind;
    EXPECT_EQ(counts.at("hidden_waits"), 0) << kind;
    if (kind == "large_arrays") continue;
    EXPECT_EQ(counts.at("doorbells"), 1) << kind;
    EXPECT_EQ(counts.at("sdma_packets"), 0) << kind;
    EXPECT_EQ(counts.at("allocations"), 0) << kind;
  }
}

TEST_P(RealRocr, CopiesOvertakeAnotherThreadsKernelAndDownload) {
  expect_pass(on_baton(Program{"overtake"}, {}));
}

TEST_P(RealRocr, BatonReportsInjectedFailures) {
  const auto failing = [](const char* plan) {
    return on_baton(regions, {"scalar", "4"}).with({{"BATON_SIM_FAIL", plan}});
  };
  expect_end(failing("fault:8"), 1, {"baton: error", "GPU memory fault", "0xdead000"});
  expect_end(failing("trap:8"), 1, {"baton: error", "HSA_STATUS_ERROR_EXCEPTION"});
  expect_end(failing("hang:8").with({{"BATON_WAIT_LIMIT", "1"}}), 1, {"the wait limit of 1 s"});
  expect_end(failing("call:GET_VERSION"), 1, {"hsa_init failed"});
  // ROCr before 6 does not listen for resets.
  if (GetParam().release != "5.2") expect_end(failing("lose:8"), 1, {"is lost", "baton: error"});

  const Outcome unlocked =
      expect_pass(on_baton(regions, {"large_arrays", "1"}).with({{"BATON_SIM_FAIL", "locks"}}));
  EXPECT_GT(unlocked.counts.at("refused_locks"), 0);
  EXPECT_EQ(unlocked.counts.at("locks"), 0);
}

TEST_P(RealRocr, FollowsItsSettings) {
  const Command third = on_baton(regions, {"scalar", "1", "2"});
  EXPECT_EQ(expect_pass(third.with({{"BATON_SIM_DEVICES", "3"}})).counts.at("devices_used"), 1);
  expect_end(third.with({{"BATON_SIM_DEVICES", "0"}}), 1, {"hsa_init failed"});
  expect_end(third.with({{"BATON_SIM_ARCH", "gfx1100"}}), 2, {"gfx1100 is not valid: give gfx90a"});
  expect_end(third.with({{"BATON_SIM_FAIL", "call:hsa_init"}}), 2, {"such as CREATE_QUEUE"});
  expect_end(on_baton(regions, {"large_arrays", "1"}).with({{"BATON_SIM_MEMORY", "16M"}}), 1,
             {"baton: error", "memory"});
}

TEST_P(RealRocr, IsWhatTheCommandRunsOn) {
  const std::string program = regions.path();
  for (const Command& command : {baton({"run", "--sim-kfd", "--", program, "scalar", "3"}),
                                 baton({"run", "--sim-kfd", "--stock", "--plugin", "amdgpu", "--",
                                        program, "scalar", "3"})}) {
    const Counts counts = expect_pass(command).counts;
    EXPECT_GE(counts.at("waits"), 3);
    EXPECT_GE(counts.at("dispatches"), 3);
    // Only later releases make this request, so it shows which one the loader found.
    EXPECT_EQ(counts.contains("calls_RUNTIME_ENABLE"), GetParam().release != "5.2");
    EXPECT_GT(counts.at("calls_CREATE_QUEUE"), 0);
  }
  expect_end(baton({"compare", "--sim-kfd", "--runs", "1", "--", program, "scalar", "3"}), 0,
             {"Exit status agrees: 0", "doorbells", "SDMA packets"});
}

TEST(SimKfdOption, LeavesOtherFilesAlone) {
  const TemporaryFolder folder;
  const std::string script = "cd " + folder.path() + "; umask 27; echo text >f; cat f; ls -l";
  expect_end(baton_command({"run", "--sim-kfd", "--", "sh", "-c", script}), 0,
             {"text\n", "-rw-r-----"});
}

TEST(SimKfdOption, SaysWhyItCannotUseRocr) {
  const Command command = baton_command({"run", "--sim-kfd", "--", "true"});
  expect_end(command.with({{"LD_LIBRARY_PATH", lib_dir() + "/sim"}}), 125,
             {"the simulated HSA library hides it"});
  expect_end(baton_command({"run", "--sim", "--sim-kfd", "--", "true"}), 2, {"excludes"});
}

}  // namespace
}  // namespace baton::test
