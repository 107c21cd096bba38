// Whole programs under injected faults, bad input, fork and great size.
#include <elf.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "test/support/counts.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

using std::to_string;

const Program faults{"faults"};
const Program scale{"scale"};

struct Backend {
  const char* plugin;
  const char* target;
  int elf_machine;
  const char* status_text;  // Part of every driver status.
};

const Backend host{"host", "x86_64", EM_X86_64, ""};
const Backend amdgpu{"amdgpu", "gfx90a", EM_AMDGPU, "status"};
const Backend cuda{"cuda", "sm_90", EM_CUDA, "CUDA_ERROR_"};

// The programs print FAIL for a wrong answer, as from a region that ran on the host.
void expect_error(const Outcome& outcome, const Phrases& phrases) {
  const std::size_t start = outcome.err.find("baton: error: ");
  ASSERT_TRUE(outcome.status == 1 && start != std::string::npos && !outcome.says("FAIL:"))
      << outcome;
  for (const std::string& phrase : phrases)
    EXPECT_NE(outcome.err.find(phrase, start), std::string::npos) << phrase << '\n' << outcome;
}

// All of 1 to count, or else a few that are evenly spread, with both ends.
std::vector<std::int64_t> ordinals(std::int64_t count, std::int64_t few) {
  const std::int64_t taken = is_full ? count : std::min(count, few);
  std::vector<std::int64_t> chosen(taken, 1);
  for (std::int64_t i = 1; i < taken; ++i) chosen[i] += i * (count - 1) / (taken - 1);
  return chosen;
}

class EachPlugin : public testing::TestWithParam<const Backend*> {
 protected:
  void SetUp() override {
    if (const auto why = faults.missing(backend.target); !why.empty()) GTEST_SKIP() << why;
  }

  [[nodiscard]] Command command(const char* name, const Environment& settings = {}) const {
    return faults.on_baton(backend.plugin, {name}).with(settings);
  }

  [[nodiscard]] Outcome run_damaged(const Environment& damage) const {
    return run(
        command("one_region", damage).with({{"DAMAGE_MACHINE", to_string(backend.elf_machine)}}));
  }

  const Backend& backend = *GetParam();
};

class EachGpu : public EachPlugin {
 protected:
  void TearDown() override {
    if (is_full) std::printf("%d runs recovered, and %d ended with an error\n", recovered, ended);
  }

  // Before the devices have been found, there is neither a device nor a construct to name.
  Outcome inject(const std::string& failure, const std::string& cause,
                 const Environment& settings = {}) {
    Outcome outcome = run(command("workload", settings).with({{"BATON_SIM_FAIL", failure}}));
    if (outcome.passed()) {
      ++recovered;
    } else {
      ++ended;
      expect_error(outcome, {backend.status_text, cause});
      if (!outcome.says("gives no usable device"))
        expect_error(outcome, {"target", "faults.c:", "device ", backend.plugin});
    }
    return outcome;
  }

  int recovered = 0;
  int ended = 0;
};

TEST_P(EachGpu, EachFailedCallEndsInTheRightAnswerOrAMessage) {
  const std::string prefix = "calls_";
  for (const auto& [key, calls] : expect_pass(command("workload")).counts) {
    if (!key.starts_with(prefix)) continue;
    const std::string function = key.substr(prefix.size());
    for (const std::int64_t call : ordinals(calls, 2)) {
      const Outcome outcome = inject("call:" + function + ':' + to_string(call), function);
      const bool cannot_fail =
          call == 1 && outcome.passed() && outcome.counts.at("injected_failures") == 0;
      if (cannot_fail) break;
    }
  }
  EXPECT_GT(recovered, 0);
  EXPECT_GT(ended, 0);
}

TEST_P(EachGpu, EachExhaustionEndsInTheRightAnswerOrAMessage) {
  const Counts counts = expect_pass(command("workload")).counts;
  for (const auto& [resource, total] : {std::pair("memory:", "allocations"),
                                        {"signals:", "signals_created"},
                                        {"queues:", "queues_created"},
                                        {"locks:", "locks"}})
    for (const std::int64_t request : ordinals(counts.at(total), 3))
      inject(resource + to_string(request), "");
  EXPECT_GT(ended, 0);
}

// The last dispatch that every run makes is not known, since routes depend on what else is running.
TEST_P(EachGpu, FaultsTrapsAndLostDevicesEndTheProgram) {
  const Environment no_copy_kernels = {{"BATON_COPY", "engine"}};
  const Counts counts = expect_pass(command("workload", no_copy_kernels)).counts;
  for (const char* kind : {"fault:", "trap:", "lose:"}) {
    for (const std::int64_t dispatch : ordinals(counts.at("dispatches"), 2)) {
      const Environment hostile = {{"BATON_COPY", "engine"},
                                   {"BATON_SIM_SEED", to_string(dispatch)}};
      const Outcome outcome = inject(kind + to_string(dispatch), "", hostile);
      EXPECT_FALSE(outcome.passed()) << outcome;
      inject(kind + to_string(2 * dispatch), "");
    }
  }
}

TEST_P(EachGpu, TheWaitLimitEndsAHangAndNamesTheKernel) {
  for (const char* name : {"one_region", "nowait_regions", "workload"})
    expect_error(run(command(name, {{"BATON_SIM_FAIL", "hang:1"},
                                    {"BATON_COPY", "engine"},
                                    {"BATON_WAIT_LIMIT", "1"}})),
                 {"faults.c:", "device ", "wait limit of 1 s", "kernel __omp_offloading_"});
}

TEST_P(EachGpu, AnImageThatFailedToLoadIsLoadedAgain) {
  const std::string load =
      &backend == &cuda ? "call:cuModuleLoadDataEx" : "call:hsa_executable_freeze";
  const std::string load_and_retry = load + ":1," + load + ":2";
  expect_pass(command("region_after_a_failed_routine",
                      {{"BATON_SIM_FAIL", load_and_retry}, {"BATON_COPY", "engine"}}));
}

TEST_P(EachGpu, AnotherArchitectureIsNamedOnBothSides) {
  const char* machine = &backend == &cuda ? "sm_80" : "gfx1100";
  expect_error(run(command("one_region", {{"BATON_SIM_ARCH", machine}})),
               {backend.target, "x86-64", std::string("--offload-arch=") + machine});
}

TEST_P(EachGpu, AForkedChildIsRefusedItsParentsHandles) {
  const Outcome outcome = expect_pass(command("child_uses_its_parents_gpu_handles"));
  EXPECT_TRUE(outcome.says("error: interop at") && outcome.says("was forked")) << outcome;
}

TEST_P(EachPlugin, ForkWhileThreadsOffloadNeverHangs) {
  if (is_sanitized()) GTEST_SKIP() << "a child could inherit the sanitizer's own locks as taken";
  for (int round = 0; round < (is_full ? 20 : 2); ++round) {
    const Outcome outcome =
        expect_pass(command("fork_while_threads_offload", {{"CHILDREN", is_full ? "50" : "10"}}));
    EXPECT_EQ(outcome.says("fork before the first offload"), &backend != &host) << outcome;
    EXPECT_FALSE(outcome.says("FAIL:")) << outcome;
  }
}

TEST_P(EachPlugin, RoutinesWarnAndReturnFailure) {
  const Outcome outcome = expect_pass(command("routines_return_failure"));
  EXPECT_EQ(std::count(outcome.err.begin(), outcome.err.end(), '\n'), 8) << outcome;
}

TEST_P(EachPlugin, ATruncatedImageIsRefused) {
  const Outcome whole = run_damaged({});
  EXPECT_TRUE(whole.passed()) << whole;
  for (const char* percent : {"0", "1", "50", "99"})
    expect_error(run_damaged({{"KEEP_PERCENT", percent}}), {"damaged"});
  for (const char* percent : {"0", "1", "50"})
    expect_error(run_damaged({{"KEEP_PERCENT", percent}, {"ZERO_THE_REST", "1"}}), {"damaged"});
}

TEST_P(EachPlugin, ADamagedHeaderIsRefusedOrHarmless) {
  constexpr int skipped = 77;
  const int last = &backend == &cuda ? sizeof(Elf64_Ehdr) : 1200;
  const int step = is_full ? 1 : &backend == &host ? 11 : last / 7;
  int refused = 0;
  for (int byte = 0; byte < last; byte += step) {
    const Outcome outcome = run_damaged({{"FLIP_BYTE", to_string(byte)}});
    if (outcome.status == skipped) break;
    if (outcome.passed()) continue;
    expect_error(outcome, {"image"});
    ++refused;
  }
  EXPECT_GT(refused, 0);
}

// A child that is forked while another thread initialises such a variable would hang on it.
TEST(Fork, TheRuntimeAndItsHostPathHaveNoGuardedStatics) {
  const Outcome symbols =
      expect_end({"nm", {"-C", lib_dir() + "/libomptarget.so"}}, 0, {"baton::"});
  EXPECT_EQ(occurrences(symbols.out, "guard variable for baton::"),
            occurrences(symbols.out, "guard variable for baton::amdgpu::"));
}

TEST(Limits, AnImageBeyondTheLimitIsRefusedUnread) {
  expect_error(run(faults.on_baton("host", {"one_region"})
                       .with({{"DAMAGE_MACHINE", to_string(EM_X86_64)},
                              {"CLAIM_BYTES", to_string(std::int64_t{17} << 30)}})),
               {"18253611008 bytes", "limit"});
}

TEST(Limits, RunningOutOfHostMemoryIsAnErrorThatSaysSo) {
  const Command command = faults.on_baton("host", {"host_memory_runs_out"});
  if (is_sanitized()) GTEST_SKIP() << "a sanitizer owns malloc";
  expect_error(run(command), {"out of host memory"});
}

TEST(Settings, ABadOneEndsTheProgramWithItsNameAndForms) {
  const Command command = faults.on_baton("host", {"one_region"});
  for (const char* name : {"BATON_COPY", "BATON_WAIT_LIMIT", "LIBOMPTARGET_STACK_SIZE",
                           "OMPX_APU_MAPS", "OMP_TARGET_OFFLOAD"})
    expect_error(run(command.with({{name, "abc"}})), {name, "\"abc\"", "use "});
  for (const char* name : {"LIBOMPTARGET_RECORD", "LIBOMPTARGET_JIT_REPLACEMENT_OBJECT"})
    expect_error(run(command.with({{name, "1"}})), {name, "use LLVM's runtime"});
  expect_pass(command.with({{"BATON_COPY", " Engine "},
                            {"BATON_STAGING_SIZE", "64 MiB"},
                            {"OMPX_APU_MAPS", "ON"},
                            {"BATON_WAIT_LIMIT", ""}}));
}

class Scale : public EachPlugin {
 protected:
  struct Sizes {
    std::int64_t host_usual, host_full, gpu_usual, gpu_full;
  };

  // What the process gained, and the driver's counts, at a tenth of the size and then at all of it.
  [[nodiscard]] std::pair<Counts, Counts> grow(const char* name, const Sizes& sizes) const {
    const auto measure = [&](std::int64_t size) {
      Command sized = scale.on_baton(backend.plugin, {name}).with({{"SIZE", to_string(size)}});
      sized.limit_seconds = 900;
      Outcome outcome = expect_pass(sized);
      const std::string gains = outcome.out.substr(0, outcome.out.find('\n'));
      if (is_full) std::printf("%s %s: %s\n", name, to_string(size).c_str(), gains.c_str());
      outcome.counts.merge(parse_counts(gains));
      outcome.counts["size"] = size;
      EXPECT_EQ(outcome.counts.at("descriptors"), 0) << outcome;
      // A sanitizer holds on to freed memory.
      if (is_sanitized()) outcome.counts["resident_bytes"] = 0;
      return outcome.counts;
    };
    const std::int64_t size = &backend == &host ? (is_full ? sizes.host_full : sizes.host_usual)
                                                : (is_full ? sizes.gpu_full : sizes.gpu_usual);
    return {measure(size / 10), measure(size)};
  }

  static void expect_flat(const Counts& small, const Counts& large, std::int64_t slack_bytes) {
    EXPECT_LE(large.at("heap_bytes"), small.at("heap_bytes") + slack_bytes);
    EXPECT_LE(large.at("resident_bytes"), small.at("resident_bytes") + slack_bytes + (2 << 20));
  }

  static void expect_linear(const Counts& small, const Counts& large) {
    for (const char* key : {"heap_bytes", "resident_bytes"})
      EXPECT_LE(large.at(key), 12 * std::max<std::int64_t>(small.at(key), 1 << 20)) << key;
  }

  // Each construct in flight has a queue, with a stream or a few signals.
  void expect_driver_objects_for(const Counts& counts, std::int64_t constructs) const {
    if (&backend == &host) return;
    for (const char* key : {"signals_created", "queues_created"})
      EXPECT_LE(counts.at(key), 4 * constructs) << key;
  }
};

TEST_P(Scale, RegionsLeaveNothingBehind) {
  const auto [small, large] = grow("regions", {300'000, 10'000'000, 600, 30'000});
  expect_flat(small, large, 16 << 10);
  expect_driver_objects_for(large, 2);
}

TEST_P(Scale, ThreadsLeaveNothingBehind) {
  const auto [small, large] = grow("threads", {1000, 10'000, 10, 100});
  expect_flat(small, large, 1 << 20);
  expect_driver_objects_for(large, 64);
}

TEST_P(Scale, MappingsCostMemoryInProportion) {
  const auto [small, large] = grow("mappings", {100'000, 1'000'000, 300, 10'000});
  expect_linear(small, large);
  expect_driver_objects_for(large, 2);
}

TEST_P(Scale, OutstandingRegionsShareBoundedResources) {
  const auto [small, large] = grow("nowait", {10'000, 100'000, 300, 10'000});
  // libomp keeps up to 2 KiB for each task that was outstanding, depending on the timing.
  EXPECT_LE(large.at("heap_bytes"), (1 << 20) + 2560 * large.at("size"));
  expect_driver_objects_for(large, 64 + 16);
}

TEST_P(Scale, ReopenedLibrariesLeaveNothingBehind) {
  const auto [small, large] = grow("reopening", {300, 1000, 20, 1000});
  expect_flat(small, large, 16 << 10);
  if (&backend == &host) return;
  for (const std::string object : {"signals", "queues", "executables"})
    EXPECT_EQ(large.at(object + "_created") - large.at(object + "_destroyed"),
              small.at(object + "_created") - small.at(object + "_destroyed"))
        << object;
}

const auto plugin_name = [](const auto& row) { return row.param->plugin; };
INSTANTIATE_TEST_SUITE_P(Faults, EachGpu, testing::Values(&amdgpu, &cuda), plugin_name);
INSTANTIATE_TEST_SUITE_P(Input, EachPlugin, testing::Values(&host, &amdgpu, &cuda), plugin_name);
INSTANTIATE_TEST_SUITE_P(Size, Scale, testing::Values(&host, &amdgpu, &cuda), plugin_name);

}  // namespace
}  // namespace baton::test
