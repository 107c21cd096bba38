// nowait constructs with libbaton-tasks.so in front of libomp.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "runtime/clauses/lateness.h"
#include "test/support/counts.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

const Program chains{"chains"};
const Program graphs{"graphs"};

// How many links went ahead, under "ahead", and how many went late for each reason.
using Fates = std::map<std::string, int>;

class Chains : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    if (const auto why = chains.missing(GetParam().second); !why.empty()) GTEST_SKIP() << why;
  }

  static std::string plugin() { return GetParam().first; }
  static Command command(const char* name) { return with_tasks(chains.on_baton(plugin(), {name})); }

  Fates fates_of(const Command& command) {
    expect_pass(command.with({{"LIBOMPTARGET_PROFILE", trace}}));
    const auto events = nlohmann::json::parse(read_file(trace))["traceEvents"];
    std::map<int, nlohmann::json> sites;
    Fates fates;
    for (const auto& event : events)
      if (event["name"] == "baton_site") sites[event["args"]["id"]] = event["args"];
    for (const auto& event : events) {
      if (event["ph"] != "X" || event.contains("cat")) continue;
      const auto& site = sites.at(event["args"]["site"]);
      if (site.contains("link")) ++fates[site.value("reason", "ahead")];
    }
    return fates;
  }

  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace.json";
};

using ChainsOnGpus = Chains;

TEST_P(ChainsOnGpus, AreQueuedWhileTheirFirstLinkRuns) {
  const Command chain = command("a_chain_is_queued_while_its_first_link_runs");
  EXPECT_EQ(fates_of(chain), (Fates{{"ahead", 32}}));
  const auto waits = [&](const char* rounds) {
    return expect_pass(chain.with({{"COUNT", rounds}})).counts.at("waits");
  };
  EXPECT_LE(waits("4") - waits("1"), 3);
  for (int seed = 1; seed <= seeds_of(5); ++seed)
    expect_pass(chain.with({{"BATON_SIM_SEED", std::to_string(seed)}}));
}

TEST_P(ChainsOnGpus, AreLibompsWhenTheSettingSaysSo) {
  EXPECT_EQ(fates_of(command("plain_nowait_regions").with({{"BATON_TASKS", " Off "}})), Fates{});
  EXPECT_EQ(fates_of(command("plain_nowait_regions").with({{"OMP_CANCELLATION", "true"}})),
            Fates{});
}

TEST_P(ChainsOnGpus, AreLibompsUnderATool) {
  const std::string tool = build_dir() + "/test/observe/libompt_tool.so";
  EXPECT_EQ(fates_of(command("plain_nowait_regions").with({{"OMP_TOOL_LIBRARIES", tool}})),
            Fates{});
}

TEST_P(ChainsOnGpus, GoOnWhileTheProgramDoesOtherWork) {
  expect_pass(command("a_chain_that_is_longer_than_a_queue_needs_no_scheduling_point"));
  EXPECT_EQ(fates_of(command("late_links_need_no_scheduling_point")),
            (Fates{{"ahead", 1}, {late::not_resident, 9}}));
}

TEST_P(ChainsOnGpus, CarryEveryKindOfConstruct) {
  Fates fates = fates_of(command("every_kind_of_construct_goes_ahead"));
  EXPECT_GE(fates["ahead"], 3 * 9);
}

TEST_P(ChainsOnGpus, FollowALateLinkAtOnce) {
  EXPECT_EQ(fates_of(command("successors_follow_a_late_link_at_once")),
            (Fates{{"ahead", 15}, {late::host_task, 1}}));
}

TEST_P(ChainsOnGpus, StartNoHelperThreadForPlainNowait) {
  expect_pass(command("plain_nowait_regions").with({{"LIBOMPTARGET_PROFILE", trace}}));
  const auto whole = nlohmann::json::parse(read_file(trace));
  int regions = 0;
  for (const auto& event : whole["traceEvents"]) {
    if (event["ph"] != "X" || !event["args"].contains("thread")) continue;
    ++regions;
    EXPECT_EQ(event["args"]["thread"], whole["otherData"]["pid"]);
  }
  EXPECT_EQ(regions, 50);
}

TEST_P(ChainsOnGpus, AreExplainedInTheReport) {
  fates_of(command("late_links_need_no_scheduling_point"));
  const Outcome report = run(baton_command({"report", trace}));
  EXPECT_TRUE(contains(report.out, "1 went ahead, and 9 went late")) << report;
  EXPECT_TRUE(contains(report.out, "chains.cpp:")) << report;
  EXPECT_TRUE(contains(report.out, "9 of 10 went late, because its data is mapped only")) << report;
}

TEST_P(ChainsOnGpus, DestroyObjectsOnceWithoutTheLibraryToo) {
  expect_pass(chains.on_baton(plugin(), {"firstprivate_objects_are_destroyed_once"}));
}

// The simulated CUDA driver runs one kernel at a time.
TEST(ChainsOnAmd, OverlapIfTheyAreIndependent) {
  if (const auto why = chains.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  expect_pass(with_tasks(chains.on_baton("amdgpu", {"independent_chains_overlap"})));
}

constexpr std::array rules = {"a_regions_shape_is_read_after_its_host_tasks",
                              "storage_outlasts_the_kernels_ahead_of_its_exit",
                              "a_chain_crosses_devices",
                              "a_false_if_waits_its_turn",
                              "a_long_region_overlaps_its_thread",
                              "firstprivate_objects_are_destroyed_once",
                              "a_barrier_waits_for_grandchildren",
                              "firstprivate_arrays_keep_their_value",
                              "a_thread_limit_stays_with_its_region",
                              "an_asynchronous_copy_is_a_predecessor",
                              "the_program_ends_without_a_taskwait"};

TEST_P(Chains, KeepOpenMpsRules) {
  for (const char* name : rules) expect_pass(command(name));
}

TEST(ChainsOnTheCpu, RunOnTheirOwnThreadOnlyIfShort) {
  if (is_sanitized()) GTEST_SKIP() << "under a sanitizer, no region is short";
  expect_pass(with_tasks(chains.on_baton("host", {"only_short_regions_run_on_their_own_thread"})));
}

TEST(ChainsOfOtherClangs, KeepOpenMpsRules) {
  for (const int clang : {16, 23}) {
    const Program program{"chains_of_other_clangs", clang};
    if (const auto why = program.missing(); !why.empty()) GTEST_SKIP() << why;
    for (const char* name : rules) expect_pass(with_tasks(program.on_baton("host", {name})));
  }
}

TEST_P(Chains, TakeNoMoreMemoryAsTheyGrow) {
  if (is_sanitized()) GTEST_SKIP() << "a sanitizer replaces the heap that this measures";
  const char* count = is_full || plugin() == "host" ? "1000000" : "10000";
  Command chain = command("a_long_chain_takes_no_more_memory").with({{"COUNT", count}});
  chain.limit_seconds = is_full ? 900 : 120;
  const Outcome outcome = expect_pass(chain);
  EXPECT_LT(parse_counts(outcome.out.substr(0, outcome.out.find('\n'))).at("heap_bytes"), 12 << 20);
}

TEST_P(Chains, OfGeneratedGraphsAgreeWithTheModel) {
  const int each = is_full ? 500 : plugin() == "host" ? 200 : 12;
  const int full_runs = plugin() == "host" ? 100 : plugin() == "amdgpu" ? 90 : 10;
  const int runs = is_full ? full_runs : seeds_of(plugin() == "host" ? 3 : 8);
  // On the CPU each hop to a helper thread may cost a tick of the scheduler.
  const int runs_per_helpers = plugin() == "host" ? 10 : 2;
  for (int run = 0; run < runs && !HasFailure(); ++run) {
    Command graph =
        graphs.on_baton(plugin(), {std::to_string(run * each), std::to_string(each)})
            .with({{"BATON_SIM_SEED", std::to_string(run)},
                   {"BATON_COPY", run % 4 == 3 ? "engine" : "auto"},
                   {"LIBOMP_USE_HIDDEN_HELPER_TASK", run % runs_per_helpers == 0 ? "1" : "0"}});
    graph.limit_seconds = is_full ? 900 : 120;
    if (run > 0 || plugin() == "host") {
      expect_pass(with_tasks(graph));
      continue;
    }
    Fates fates = fates_of(with_tasks(graph));
    EXPECT_GT(fates["ahead"], 5 * each);
    EXPECT_GT(fates[late::host_bytes], 0);
  }
}

// Python opens its libraries so: libomp is then out of the reach of a preloaded library.
TEST_P(Chains, WorkInALibraryThatArrivesLate) {
  Command opener = command("");
  opener.program = build_dir() + "/test/runtime/late_opener";
  for (const char* libomp : {"unused", "loaded", "started"}) {
    for (const char* scope : {"local", "global"}) {
      opener.arguments = {toolchain_dir(19) + "/libomp/libomp.so.5", libomp, scope,
                          Program{"liblate_library.so"}.path()};
      expect_pass(opener);
      expect_pass(opener.with({{"BATON_TASKS", "off"}}));
    }
  }
}

TEST(TheCommand, PreloadsTheLibraryForBatonAlone) {
  const auto preloaded = [](const std::vector<std::string>& options) {
    std::vector<std::string> words = {"run"};
    words.insert(words.end(), options.begin(), options.end());
    words.insert(words.end(), {"--", "sh", "-c", "LD_LIBRARY_PATH= sh -c 'echo $LD_PRELOAD'"});
    const Outcome outcome = run(baton_command_for_shell(words));
    EXPECT_TRUE(outcome.status == 0 && outcome.err.empty()) << outcome;
    return contains(outcome.out, "libbaton-tasks.so");
  };
  EXPECT_TRUE(preloaded({}));
  EXPECT_FALSE(preloaded({"--stock"}));
}

const auto name_of_plugin = [](const auto& row) { return row.param.first; };
INSTANTIATE_TEST_SUITE_P(EachPlugin, Chains,
                         testing::Values(std::pair("host", "x86_64"), std::pair("amdgpu", "gfx90a"),
                                         std::pair("cuda", "sm_90")),
                         name_of_plugin);
INSTANTIATE_TEST_SUITE_P(EachGpu, ChainsOnGpus,
                         testing::Values(std::pair("amdgpu", "gfx90a"), std::pair("cuda", "sm_90")),
                         name_of_plugin);

}  // namespace
}  // namespace baton::test
