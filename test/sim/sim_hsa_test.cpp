// The simulated HSA driver: its rules, its choices, its settings, and stock LLVM running on it.
#include <gtest/gtest.h>

#include <csignal>
#include <future>

#include "test/support/offload.h"

namespace baton::test {
namespace {

constexpr int kAborted = 128 + SIGABRT;

Outcome run_scenario(const std::vector<std::string>& arguments, const Environment& settings = {}) {
  // ThreadSanitizer would otherwise sleep for a second at the end of every scenario.
  const Command command{build_dir() + "/test/sim/hsa_scenarios",
                        arguments,
                        {{"TSAN_OPTIONS", "atexit_sleep_ms=0"}},
                        60};
  return run(command.with(settings));
}

Environment seeded(int seed) { return {{"BATON_SIM_SEED", std::to_string(seed)}}; }

struct BrokenRule {
  const char* rule;
  const char* scenario;
  const char* detail = "";
  const char* use_svm = "";
};

constexpr BrokenRule kBrokenRules[] = {
    {"packet-type", "zeroed_header"},
    {"reserved-field", "reserved_word"},
    {"reserved-field", "reserved_scope"},
    {"launch-size", "no_dimensions"},
    {"launch-size", "empty_grid"},
    {"launch-size", "unused_dimension"},
    {"launch-size", "huge_group"},
    {"launch-size", "group_beyond_launch_bounds", "at most 256"},
    {"hidden-arguments", "leave_hidden_arguments_unset", "hidden_block_count_x"},
    {"segment-size", "too_much_lds", "LDS"},
    {"segment-size", "too_little_lds", "LDS"},
    {"segment-size", "too_much_scratch", "scratch"},
    {"segment-overrun", "overrun_lds"},
    {"segment-overrun", "overrun_scratch"},
    {"kernel-object", "not_a_kernel"},
    {"kernarg-alignment", "misaligned_kernargs"},
    {"packet-changed", "change_packet", "kernel add_one"},
    {"kernargs-changed", "change_kernargs"},
    {"doorbell-value", "ring_with_write_index"},
    {"doorbell-value", "ring_single_queue_backwards"},
    {"unpublished-slot", "ring_before_publishing"},
    {"unpublished-slot", "abandon_slot"},
    {"ring-overrun", "overfill_ring"},
    {"queue-destroyed-in-use", "destroy_busy_queue"},
    {"exhaustion-after-queue-destroyed", "exhaust_memory_after_destroying_queue"},
    {"invalid-queue", "use_destroyed_queue"},
    {"dispatch-scope", "no_fences"},
    {"acquire-scope", "host_read_at_agent_scope", "host or peer"},
    {"acquire-scope", "read_upload_at_agent_scope", "which a copy wrote"},
    {"release-scope", "host_write_at_agent_scope", "host or peer"},
    {"release-scope", "download_after_agent_release", "that a kernel wrote"},
    {"signal-not-armed", "unarmed_completion"},
    {"signal-reuse", "rearm_before_consumer_looks", "may miss its 0"},
    {"signal-reuse", "arm_after_publishing", "overwritten"},
    {"signal-destroyed-in-use", "destroy_pending_signal"},
    {"invalid-signal", "use_destroyed_signal"},
    {"shared-completion-signal", "count_copies_with_one_signal"},
    {"dependency-limit", "six_dependencies"},
    {"empty-copy", "copy_nothing"},
    {"overlapping-copy", "copy_onto_itself"},
    {"free-in-use", "free_under_copy"},
    {"free-in-use", "free_under_kernel"},
    {"invalid-free", "free_twice"},
    {"unlock-in-use", "unlock_under_copy", "", "0"},
    {"unlock-in-use", "unlock_under_copy", "", "1"},
    {"invalid-unlock", "unlock_what_is_not_locked"},
    {"ambiguous-unlock", "unlock_one_of_two_sizes", "", "0"},
    {"host-touches-device-memory", "touch_device_memory"},
    {"address-before-freeze", "ask_address_before_freeze"},
    {"executable-destroyed-in-use", "destroy_executable_under_kernel"},
    {"shutdown-with-work", "shut_down_with_packets"},
    {"shutdown-with-work", "shut_down_with_copies"},
    {"call-after-shutdown", "ring_after_shutdown"},
    {"call-after-fork", "ring_in_child"},
    {"call-after-fork", "destroy_queue_in_child"},
    {"call-after-fork", "create_signal_in_child"},
    {"call-from-callback", "shut_down_in_handler"},
    {"deadlock", "wait_for_nothing", "no submitted work completes"},
    {"deadlock", "wait_for_nothing_with_timeouts"},
    {"deadlock", "join_thread_that_waits_for_nothing"},
    {"deadlock", "forget_doorbell", "no doorbell covers packet 0"},
    {"deadlock", "skip_slot", "slot 0 of queue 0 was reserved and never published"},
    {"deadlock", "depend_on_later_copy", "the h2d engine of device 0 is held"},
};

TEST(SimulatedHsa, CatchesEachBrokenRule) {
  // A deadlock may sleep for seconds before it is reported, so those run side by side.
  std::vector<std::future<Outcome>> runs;
  for (const auto& [rule, scenario, detail, use_svm] : kBrokenRules)
    runs.push_back(std::async(
        std::string_view(rule) == "deadlock" ? std::launch::async : std::launch::deferred,
        run_scenario, std::vector<std::string>{scenario}, Environment{{"HSA_USE_SVM", use_svm}}));
  for (size_t index = 0; const auto& [rule, scenario, detail, use_svm] : kBrokenRules) {
    const Outcome outcome = runs[index++].get();
    EXPECT_EQ(outcome.status, kAborted) << outcome;
    EXPECT_TRUE(outcome.says(std::string("broken rule [") + rule + "]") && outcome.says(detail))
        << rule << '\n'
        << outcome;
  }
}

TEST(SimulatedHsa, DocumentsEachRule) {
  const std::string manual = read_file(source_dir() + "/docs/simulators.md");
  for (const BrokenRule& broken : kBrokenRules) {
    EXPECT_NE(manual.find(std::string("`") + broken.rule + "`"), std::string::npos) << broken.rule;
  }
}

TEST(SimulatedHsa, LetsCorrectProgramsRunUnderEverySeed) {
  for (const char* scenario :
       {"chain", "chains_on_threads", "fill_ring_many_times", "agent_scope_between_kernels",
        "held_kernel_blocks_nothing_else", "handler_runs_on_another_thread", "copy_to_peer",
        "init_is_counted", "calls_fail_in_child", "handled_fault_lets_host_release_waiter"}) {
    for (int seed = 0; seed < seeds_of(8); ++seed) {
      const Outcome outcome = run_scenario({scenario}, seeded(seed));
      EXPECT_TRUE(outcome.passed()) << outcome;
    }
  }
}

TEST(SimulatedHsa, SomeSeedsDoWhatTheOrdinaryDriverDoesNot) {
  for (const char* scenario :
       {"lock_is_aliased", "read_only_lock_is_refused", "lock_takes_pool_memory_away",
        "kernels_without_barrier_bit_swap", "unlinked_copies_swap", "kernel_overtakes_upload",
        "packet_starts_without_doorbell", "wait_ends_early", "driver_stops_before_destructors"}) {
    constexpr int kMostSeeds = 100;
    int seed = 0;
    for (; seed < kMostSeeds; ++seed) {
      const Outcome outcome = run_scenario({scenario}, seeded(seed));
      ASSERT_TRUE(outcome.passed()) << outcome;
      if (contains(outcome.out, "yes")) break;
    }
    EXPECT_GT(seed, 0) << scenario;
    EXPECT_LT(seed, kMostSeeds) << scenario;
  }
}

struct Expectation {
  std::vector<std::string> arguments;
  Environment settings;
  std::string text;
};

void expect_each(int status, const std::vector<Expectation>& expectations) {
  for (const auto& [arguments, settings, text] : expectations) {
    const Outcome outcome = run_scenario(arguments, settings);
    EXPECT_TRUE(outcome.status == status && contains(outcome.out + outcome.err, text))
        << text << '\n'
        << outcome;
  }
}

TEST(SimulatedHsa, FaultsOnMemoryThatTheGpuMayNotTouch) {
  expect_each(
      kAborted,
      {
          {{"copy_pageable"}, {}, "GPU memory fault on device 0: a copy reads 4 bytes"},
          {{"kernel_reads_pageable"}, {}, "neither allocated by the driver nor locked"},
          {{"copy_without_access"}, {}, "device 0 was not given access"},
          {{"replace_access_list"}, {}, "device 0 was not given access"},
          {{"copy_past_end"}, {}, "runs past the end"},
          {{"kernel_writes_freed"}, {}, "that memory was freed"},
          {{"copy_by_host_pointer"}, {{"HSA_USE_SVM", "0"}}, "locked memory at another address"},
          {{"copy_after_unlock"}, {}, "nor locked"},
          {{"copy_after_unmap"}, {}, "unmapped those pages while they were locked"},
      });
}

TEST(SimulatedHsa, BehavesAsTheRealDriver) {
  expect_each(0, {
                     {{"copy_arguments_are_checked"}, {}, "PASS"},
                     {{"blocked_ring_holds_up_only_itself"}, {}, "PASS"},
                     {{"shutdown_waits_for_handler"}, {}, "PASS"},
                     {{"pointer_info_gives_what_was_asked_for"}, {{"HSA_USE_SVM", "0"}}, "PASS"},
                     {{"poison_is_cheap"}, {}, "PASS"},
                     {{"slow_thread_ends_wait"}, {}, "PASS"},
                     {{"truncated_images_are_refused"}, {}, "PASS"},
                     {{"copy_by_host_pointer"}, {{"HSA_USE_SVM", "1"}}, "PASS"},
                     {{"unlock_one_of_two_sizes"}, {{"HSA_USE_SVM", "1"}}, "PASS"},
                     {{"lock_is_aliased"}, {{"HSA_USE_SVM", "0"}}, "yes"},
                     {{"copy_pageable"}, {{"HSA_XNACK", "1"}}, "PASS"},
                     {{"use_pageable_directly"}, {{"HSA_XNACK", "1"}}, "result 1"},
                     {{"load", "gfx90a"}, {}, "result 42"},
                     {{"load", "v4"}, {}, "result 42"},
                     {{"load", "v6"}, {}, "result 42"},
                     {{"load", "xnack_on"}, {{"HSA_XNACK", "1"}}, "result 42"},
                     {{"load", "xnack_on"}, {}, "INCOMPATIBLE_ARGUMENTS"},
                     {{"load", "gfx11_generic"}, {}, "INCOMPATIBLE_ARGUMENTS"},
                     {{"load", "undefined"}, {}, "VARIABLE_UNDEFINED"},
                     {{"describe_gpus"}, {{"ROCR_VISIBLE_DEVICES", "1,7,0"}}, "1 GPUs\nnode 2 "},
                     {{"describe_gpus"}, {{"ROCR_VISIBLE_DEVICES", "GPU-01,0"}}, "2 GPUs\nnode 2 "},
                     {{"describe_gpus"}, {{"ROCR_VISIBLE_DEVICES", ""}}, "0 GPUs"},
                 });
  expect_each(3, {{{"trap"}, {}, "queue callback: HSA_STATUS_ERROR_EXCEPTION"}});
  expect_each(kAborted, {{{"trap_without_callback"}, {}, "no error callback"}});
}

TEST(SimulatedHsa, FollowsItsSettings) {
  expect_each(0, {
                     {{"describe_gpus"},
                      {},
                      "2 GPUs\nnode 1 amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack- wave64\n"},
                     {{"describe_gpus"}, {{"BATON_SIM_DEVICES", " 5 "}}, "5 GPUs"},
                     {{"describe_gpus"}, {{"BATON_SIM_ARCH", "GFX1100"}}, "--gfx1100 wave32\n"},
                     {{"describe_gpus"},
                      {{"BATON_SIM_ARCH", "gfx942:apu"}, {"HSA_XNACK", "1"}},
                      "gfx942:sramecc+:xnack+ wave64 APU"},
                     {{"touch_device_memory"}, {{"BATON_SIM_ARCH", "gfx90a:apu"}}, "PASS"},
                     {{"load", "gfx11_generic"}, {{"BATON_SIM_ARCH", "gfx1100"}}, "NOT RUN"},
                     {{"load", "gfx90a"}, {{"BATON_SIM_ARCH", "gfx942"}}, "INCOMPATIBLE_ARGUMENTS"},
                     // The loaded kernels take up part of the first mebibyte.
                     {{"allocate_until_refused"}, {{"BATON_SIM_MEMORY", "8 MiB"}}, "7 MiB"},
                 });
}

TEST(SimulatedHsa, NamesABadSettingAndItsValidForms) {
  const char* const kCases[][3] = {
      {"BATON_SIM_SEED", "-1", "a whole number"},
      {"BATON_SIM_DEVICES", "17", "a number from 0 to 16"},
      {"BATON_SIM_MEMORY", "lots", "a size"},
      {"BATON_SIM_MEMORY", "99999999999T", "a size"},
      {"BATON_SIM_ARCH", "gfx7", "one of gfx906"},
      {"BATON_SIM_FAIL", "explode", "a comma list"},
      {"BATON_SIM_FAIL", "trap:0", "a comma list"},
      {"BATON_SIM_FAIL", "call:hsa_misspelt", "call:any, or"},
      {"BATON_SIM_STATS", "/dev/null/stats", "the path"},
      {"BATON_SIM_TRACE", "/dev/null/trace", "the path"},
  };
  for (const auto& [name, value, forms] : kCases) {
    const std::string message = std::string(name) + "=" + value + " is not valid: give " + forms;
    expect_each(2, {{{"chain"}, {{name, value}}, message}});
  }
}

TEST(SimulatedHsa, InjectsFailures) {
  const auto fail = [](const char* plan) { return Environment{{"BATON_SIM_FAIL", plan}}; };
  expect_each(1, {
                     {{"chain"}, fail("call:any"), "hsa_init()"},
                     {{"chain"}, fail("call:any:2"), "hsa_iterate_agents("},
                     {{"chain"}, fail("call:hsa_amd_memory_async_copy:2"), "async_copy(host, cpu"},
                     {{"chain"}, fail("locks, signals:3"), "hsa_signal_create("},
                     {{"chain"}, fail("queues"), "hsa_queue_create("},
                     {{"lock_is_aliased"}, fail("locks"), "hsa_amd_memory_lock("},
                 });
  expect_each(0, {
                     {{"chain"}, fail("signals:4,queues:2,fault:2"), "PASS"},
                     {{"allocate_until_refused"}, fail("memory:4"), "3 MiB"},
                     {{"second_dispatch", "expect a hang"}, fail("hang:2"), "first done"},
                 });
  expect_each(3, {{{"second_dispatch"}, fail("trap:2"), "first done\nbaton-sim: queue error"}});
  expect_each(kAborted,
              {
                  {{"second_dispatch"}, fail("fault:2"), "first done\nbaton-sim: GPU memory fault"},
                  {{"second_dispatch"}, fail("lose:2"), "first done\nbaton-sim: device 0 is lost"},
              });
}

TEST(SimulatedHsa, CountsAndTracesAChain) {
  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace";
  const Outcome outcome = run_scenario({"chain"}, {{"BATON_SIM_TRACE", trace}});
  ASSERT_TRUE(outcome.passed()) << outcome;
  const Counts expected = {
      {"waits", 1},           {"hidden_waits", 0},   {"engine_copies", 2},
      {"bytes_copied", 8},    {"handler_hops", 0},   {"locks", 0},
      {"allocations", 3},     {"frees", 1},          {"signals_created", 3},
      {"queues_created", 1},  {"dispatches", 1},     {"executables_created", 1},
      {"barrier_packets", 1}, {"packets", 2},        {"doorbells", 1},
      {"devices_used", 1},    {"calls_hsa_init", 1}, {"calls_hsa_amd_memory_async_copy", 2}};
  for (const auto& [key, total] : expected) EXPECT_EQ(outcome.counts.at(key), total) << key;
  EXPECT_GT(outcome.counts.at("wave_instructions"), 0);
  int64_t calls = 0;
  for (const auto& [key, total] : outcome.counts) calls += key.starts_with("calls_") ? total : 0;
  EXPECT_EQ(outcome.counts.at("driver_calls"), calls);

  EXPECT_EQ(read_file(trace),
            "copy device=0 engine=h2d bytes=4 deps=0 signal=3\n"
            "barrier_and device=0 queue=0 barrier=1 acquire=system release=system deps=3 signal=0\n"
            "dispatch device=0 queue=0 barrier=1 acquire=system release=system kernel=add_one "
            "grid=1x1x1 group=1x1x1 lds=0 scratch=0 signal=2\n"
            "copy device=0 engine=d2h bytes=4 deps=2 signal=4\n");
}

TEST(SimulatedHsa, CountsCallsFromDestructors) {
  EXPECT_EQ(run_scenario({"driver_stops_before_destructors"}).counts.at("calls_hsa_shut_down"), 1);
}

void prove_with_stock(int stock, int clang, const Environment& settings = {}) {
  const Program program{"stock_proof", clang};
  for (const std::string& why : {missing_stock(stock), program.missing("gfx90a")})
    if (!why.empty()) GTEST_SKIP() << why;
  for (int seed = 0; seed < seeds_of(6); ++seed) {
    const Outcome outcome = run(program.on_stock(stock).with(settings).with(seeded(seed)));
    ASSERT_TRUE(outcome.passed()) << outcome;
    EXPECT_EQ(outcome.counts.at("dispatches"), 13) << outcome;
    EXPECT_EQ(outcome.counts.at("devices_used"), 2) << outcome;
    EXPECT_GT(outcome.counts.at("bytes_copied"), 3 * (4 << 20)) << outcome;
  }
}

TEST(StockOnSimulatedHsa, Version16OldPlugin) {
  prove_with_stock(16, 16, {{"LIBOMPTARGET_NEXTGEN_PLUGINS", "0"}});
}
TEST(StockOnSimulatedHsa, Version16NextgenPlugin) { prove_with_stock(16, 16); }
TEST(StockOnSimulatedHsa, Version19) { prove_with_stock(19, 19); }
TEST(StockOnSimulatedHsa, Version22) { prove_with_stock(22, 19); }

}  // namespace
}  // namespace baton::test
