// The runtime against its model, and the promises that need particular settings or messages.
#include <gtest/gtest.h>

#include <sstream>

#include "test/support/counts.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

const Program model{"model"};
const Program promises{"promises"};

// Thresholds so low that the model's small buffers take every route.
const Environment tight = {{"BATON_KERNEL_COPY_SIZE", "256"},
                           {"BATON_BUSY_KERNEL_COPY_SIZE", "1K"},
                           {"BATON_PINNED_PROBE_SIZE", "1K"},
                           {"BATON_DIRECT_COPY_SIZE", "5K"},
                           {"BATON_STAGING_SIZE", "4K"}};

class OnEachPlugin : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    if (const auto why = model.missing(GetParam().second); !why.empty()) GTEST_SKIP() << why;
  }

  static std::string plugin() { return GetParam().first; }
};

TEST_P(OnEachPlugin, GeneratedProgramsAgreeWithTheModel) {
  if (plugin() == "host") {
    for (int first = 0; first < (is_full ? 75'000 : 1); first += 1500) {
      expect_pass(model.on_baton("host", {std::to_string(first), "1000", "1"}));
      expect_pass(model.on_baton("host", {std::to_string(first + 1000), "500", "4"}));
    }
    return;
  }
  const int seeds = !is_full ? 9 : plugin() == "amdgpu" ? 300 : 100;
  for (int seed = 0; seed < seeds; ++seed) {
    const Command command =
        model
            .on_baton(plugin(),
                      {std::to_string(seed * 100), is_full ? "100" : "3", seed % 4 ? "4" : "1"})
            .with({{"BATON_SIM_SEED", std::to_string(seed)},
                   {"BATON_COPY", std::array{"auto", "engine", "kernel"}[seed % 3]}});
    EXPECT_GT(expect_pass(seed % 2 ? command : command.with(tight)).counts.at("dispatches"), 0);
  }
}

TEST_P(OnEachPlugin, WarmConstructsMakeNoHeapAllocation) {
  const Command command = Program{"heap_calls"}.on_baton(plugin());
  if (is_sanitized()) GTEST_SKIP() << "a sanitizer owns malloc";
  expect_pass(command);
}

INSTANTIATE_TEST_SUITE_P(Runtime, OnEachPlugin,
                         testing::Values(std::pair("host", "x86_64"), std::pair("amdgpu", "gfx90a"),
                                         std::pair("cuda", "sm_90")),
                         [](const auto& row) { return row.param.first; });

TEST(UnknownRpcClient, IsNamedAndHarmlessUntilUsed) {
  const Program program{"rpc_client"};
  for (const auto& [plugin, target] : {std::pair("amdgpu", "gfx90a"), std::pair("cuda", "sm_90")}) {
    if (const auto why = program.missing(target); !why.empty()) GTEST_SKIP() << why;
    EXPECT_GT(expect_pass(program.on_baton(plugin)).counts.at("dispatches"), 0);
    expect_end(program.on_baton(plugin, {"call"}), 1,
               {"__llvm_rpc_client", "a layout that Baton does not know"});
  }
}

class OnAmd : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto why = promises.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  }

  static Command promise(const char* name) { return promises.on_baton("amdgpu", {name}); }

  // The first word of each of the last lines of the trace, with the engine of a copy.
  static std::vector<std::string> last_operations(const char* scenario, const char* copy_mode,
                                                  std::size_t count) {
    const TemporaryFolder folder;
    const std::string trace = folder.path() + "/trace";
    expect_pass(Program{"regions"}
                    .on_baton("amdgpu", {scenario, "3"})
                    .with({{"BATON_COPY", copy_mode}, {"BATON_SIM_TRACE", trace}}));
    std::vector<std::string> operations;
    std::istringstream lines(read_file(trace));
    for (std::string kind, device, place, rest; lines >> kind >> device >> place;) {
      std::getline(lines, rest);
      operations.push_back(kind.append(" ").append(place));
    }
    operations.erase(operations.begin(), operations.end() - std::min(count, operations.size()));
    return operations;
  }
};

TEST_F(OnAmd, RegionIsOneChainInOneQueue) {
  using Operations = std::vector<std::string>;
  EXPECT_EQ(last_operations("small_arrays", "engine", 5),
            (Operations{"copy engine=d2h", "copy engine=h2d", "barrier_and queue=0",
                        "dispatch queue=0", "copy engine=d2h"}));
  EXPECT_EQ(last_operations("small_arrays", "auto", 3), Operations(3, "dispatch queue=0"));
  EXPECT_EQ(counts_per_region(Program{"regions"}.on_baton("amdgpu", {"small_arrays", "REPEATS"}))
                .at("doorbells"),
            1);
}

TEST_F(OnAmd, HeldKernelHoldsUpNoOtherThread) {
  for (const char* seed : {"0", "1", "2", "3"})
    expect_pass(promise("regions_pass_a_held_kernel").with({{"BATON_SIM_SEED", seed}}));
}

TEST_F(OnAmd, PinnedMemoryIsCopiedDirectly) {
  for (const char* uses_svm : {"0", "1"}) {
    const Counts counts =
        expect_pass(promise("pinned_memory").with({{"HSA_USE_SVM", uses_svm}})).counts;
    EXPECT_EQ(counts.at("locks"), 1);
    EXPECT_EQ(counts.at("engine_copies"), 4);  // The downloads take the copy kernel.
    EXPECT_LT(counts.at("peak_pinned_bytes"), 5 << 20);
  }
}

TEST_F(OnAmd, RefusedLocksFallBackToBoundedStaging) {
  const Counts counts = expect_pass(Program{"regions"}
                                        .on_baton("amdgpu", {"large_arrays", "2"})
                                        .with({{"BATON_SIM_FAIL", "locks:1"}}))
                            .counts;
  EXPECT_GT(counts.at("refused_locks"), 0);
  EXPECT_LT(counts.at("peak_pinned_bytes"), 17 << 20);
}

TEST_F(OnAmd, ExhaustionRetiresTrimsAndTriesAgain) {
  expect_pass(promise("memory_is_short")
                  .with({{"BATON_SIM_MEMORY", "64M"}, {"BATON_MEMORY_CACHE_SIZE", "1G"}}));
}

TEST_F(OnAmd, BadInputEndsWithAMessageThatNamesTheCause) {
  const std::map<std::string, std::vector<std::string>> expected = {
      {"memory_runs_out", {"promises.c:", "device 0", "100 MiB", "requested", "in use", "cached"}},
      {"maps_overlap", {"promises.c:", "values[25:75] (300 bytes", "values[0:50] (200 bytes"}},
      {"present_fails", {"target update at", "absent (40 bytes", "`present`"}},
      {"size_is_negative", {"pointer[0:count]", "-4 bytes"}},
      {"device_number_is_bad", {"promises.c:", "no device 99", "0 to 1"}},
      {"mapper_never_ends", {"mappers nest too deeply"}},
      {"map_bit_is_unknown", {"map-type bits 0x100000"}},
      {"argument_version_is_unknown", {"version 9"}},
      {"record_and_replay", {"__tgt_activate_record_replay", "does not do"}}};
  for (const auto& [name, phrases] : expected) {
    const Outcome outcome =
        expect_end(promise(name.c_str()).with({{"BATON_SIM_MEMORY", "64M"}}), 1);
    for (const std::string& phrase : phrases)
      EXPECT_TRUE(contains(outcome.err, phrase)) << phrase << '\n' << outcome;
  }
}

}  // namespace
}  // namespace baton::test
