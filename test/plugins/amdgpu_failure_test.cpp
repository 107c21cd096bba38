// The AMDGPU plugin when its driver or GPU fails.
#include <hsa/hsa.h>

#include <thread>

#include "test/plugins/amdgpu_region.h"

namespace baton::test {
namespace {

// Every step may fail once, by name, and succeed when it is tried again.
TEST(AmdgpuFailures, AFailedDriverCallLeavesNothingBlocked) {
  std::vector<Environment> plans;
  const auto fail_each = [&](const char* function, int calls) {
    for (int n = 1; n <= calls; ++n)
      plans.push_back({{"BATON_SIM_FAIL", fmt::format("call:{}:{}", function, n)}});
  };
  fail_each("hsa_amd_memory_async_copy", 4);
  fail_each("hsa_amd_signal_create", 6);
  fail_each("hsa_amd_agents_allow_access", 1);
  fail_each("hsa_queue_create", 1);
  fail_each("hsa_executable_freeze", 2);
  if (ran_in_own_processes(plans)) return;

  const auto twice = [](const auto& step) {
    auto first = step();
    if (first) return must(std::move(first));
    EXPECT_TRUE(fails_with(first, "hsa_"));
    EXPECT_TRUE(fails_with(first, "HSA_STATUS_ERROR_OUT_OF_RESOURCES"));
    return must(step());
  };
  Rig rig("amdgpu");
  rig.device = must(rig.plugin->open(0, {}));
  rig.module = twice([&] { return rig.device->load(read_image("v5")); });
  rig.queue = twice([&] { return rig.device->create_queue(QueueUse::batches); });
  rig.device->release(
      MemoryKind::pinned,
      twice([&] { return rig.device->allocate(MemoryKind::pinned, 1, allocation_alignment); }), 1);
  const std::vector routes{Route::engine, rig.routes().back(), Route::engine};
  const Region region(rig, routes, true, routes);
  const Ticket ticket = twice([&] {
    const auto before = rig.counter("engine_copies");
    auto submitted = rig.queue->submit(region.batch);
    if (!submitted) {
      EXPECT_EQ(submitted.error().kind == ErrorKind::out_of_resources,
                rig.counter("engine_copies") == before);
    }
    return submitted;
  });
  must(rig.queue->wait(ticket));
  EXPECT_TRUE(region.is_right());
  EXPECT_EQ(rig.counter("injected_failures"), 1);
}

TEST(AmdgpuFailures, BatchesShareWhenTheDriverHasNoMoreQueues) {
  if (ran_in_own_processes({{{"BATON_SIM_FAIL", "queues:2"}}})) return;
  Rig rig("amdgpu", "v5");
  const Region first(rig, 1, Route::kernel);
  const Region second(rig, 1, Route::kernel);
  const auto other = must(rig.device->create_queue(QueueUse::batches));
  const Ticket ticket = must(other->submit(first.batch));
  for (int repeat = 0; repeat < 3; ++repeat) rig.run(second.batch);
  must(other->wait(ticket));
  EXPECT_TRUE(first.is_right() && second.is_right());
  EXPECT_EQ(rig.counter("injected_failures"), 1);
}

TEST(AmdgpuFailures, AFaultReleasesEveryWaiterAndStays) {
  const auto plan = [](const char* failure, const char* words) {
    return Environment{{"BATON_SIM_FAIL", failure}, {"EXPECTED", words}};
  };
  if (ran_in_own_processes({plan("hang:1,trap:2", "trapped"),
                            plan("hang:1,fault:2", "memory fault"),
                            plan("hang:1,lose:2", "was lost")}))
    return;
  const char* words = std::getenv("EXPECTED");
  Rig rig("amdgpu", "v5");
  const Region stuck(rig, {}, true, {});
  const Region failing(rig, 2, Route::engine);
  const auto bystander = must(rig.device->create_queue(QueueUse::batches));
  const Ticket ticket = must(bystander->submit(stuck.batch));
  std::jthread waiter([&] { EXPECT_TRUE(fails_with(bystander->wait(ticket), words)); });
  const auto result = rig.queue->submit_and_wait(failing.batch);
  waiter.join();
  EXPECT_TRUE(fails_with(result, words));
  EXPECT_TRUE(fails_with(result, "status"));
  EXPECT_TRUE(fails_with(rig.queue->poll({}), words));
  EXPECT_TRUE(fails_with(rig.queue->submit(failing.batch), words));
  EXPECT_TRUE(fails_with(rig.device->allocate(MemoryKind::device, 1, allocation_alignment), words));
}

TEST(AmdgpuFailures, ADeviceLostDuringSubmissionIsNamedAsTheCause) {
  if (ran_in_own_processes({{{"BATON_SIM_FAIL", "lose,call:hsa_amd_memory_async_copy:2"}}})) return;
  Rig rig("amdgpu", "v5");
  const auto result = rig.queue->submit(Region(rig, 1, Route::engine).batch);
  EXPECT_TRUE(fails_with(result, "hsa_amd_memory_async_copy failed"));
  EXPECT_TRUE(fails_with(result, "was lost"));
}

TEST(AmdgpuFailures, AFaultReachesLaterBatchesAndThoseWhoWaitForTheirUploads) {
  if (ran_in_own_processes({{}})) return;
  Rig rig("amdgpu", "v5");
  auto* released = rig.allocate<std::uint32_t>(MemoryKind::pinned, 1);
  *released = 0;
  const Word argument = word(released);
  const Launch hold{rig.kernel("hold"), {&argument, 1}};
  const Launch trap{rig.kernel("trap")};
  Region later(rig, 1, Route::engine);
  later.batch.marks_uploads = true;
  must(rig.queue->submit({.launch = &hold}));
  must(rig.queue->submit({.launch = &trap}));
  const Ticket ticket = must(rig.queue->submit(later.batch));
  std::jthread other(
      [&] { EXPECT_TRUE(fails_with(rig.queue->wait_for_uploads(ticket), "trapped")); });
  __atomic_store_n(released, 1, __ATOMIC_RELEASE);
  EXPECT_TRUE(fails_with(rig.queue->wait(ticket), "trapped"));
}

TEST(AmdgpuFailures, AWildStoreNamesItsAddress) {
  if (ran_in_own_processes({{}})) return;
  Rig rig("amdgpu", "v5");
  const Word nowhere = 0x1234'5000;
  const Launch launch{rig.kernel("increment"), {&nowhere, 1}};
  EXPECT_TRUE(fails_with(rig.queue->submit_and_wait({.launch = &launch}), "at address 0x12345000"));
}

TEST(AmdgpuFailures, ATrapLeavesOtherDevicesWorking) {
  if (ran_in_own_processes({{}})) return;
  Rig rig("amdgpu", "v5");
  const Launch launch{rig.kernel("trap")};
  EXPECT_TRUE(
      fails_with(rig.queue->submit_and_wait({.launch = &launch}), "HSA_STATUS_ERROR_EXCEPTION"));
  const auto other = must(rig.plugin->open(1, {}));
  must(must(other->load(read_image("v5")))->wait_for_constructors());
}

TEST(AmdgpuFailures, TheWaitLimitSaysWhatIsPending) {
  if (ran_in_own_processes({{{"BATON_SIM_FAIL", "hang"}}})) return;
  Rig rig("amdgpu", "v5", {.wait_limit = std::chrono::seconds(1)});
  const Region region(rig, 2, Route::engine);
  const auto result = rig.queue->wait(must(rig.queue->submit(region.batch)));
  EXPECT_TRUE(
      fails_with(result, "limit of 1 s passed while waiting for a batch with kernel increment"));
  EXPECT_TRUE(fails_with(result, "2 of 2 engine downloads are pending"));
}

TEST(AmdgpuFailures, TheWaitLimitCoversPolling) {
  if (ran_in_own_processes({{{"BATON_SIM_FAIL", "hang"}}})) return;
  Rig rig("amdgpu", "v5", {.wait_limit = std::chrono::seconds(1)});
  const Ticket ticket = must(rig.queue->submit(Region(rig, 1, Route::kernel).batch));
  Result<bool> completed = false;
  while (completed && !*completed) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    completed = rig.queue->poll(ticket);
  }
  EXPECT_TRUE(fails_with(completed, "limit of 1 s passed"));
}

TEST(AmdgpuFailures, TheWaitLimitCoversAFullRing) {
  if (ran_in_own_processes({{{"BATON_SIM_FAIL", "hang"}}})) return;
  Rig rig("amdgpu", "v5", {.queue_packets = 64, .wait_limit = std::chrono::seconds(1)});
  const Region region(rig, {}, true, std::vector(400, Route::engine));
  EXPECT_TRUE(fails_with(rig.queue->submit(region.batch), "full queue of 64 packets"));
}

TEST(AmdgpuFailures, ADriverThatShutDownAtExitIsNotTouched) {
  if (ran_in_own_processes({{}})) return;
  static Rig* rig = nullptr;
  static const Region* region = nullptr;
  // Set before the driver starts, so it runs after the plugin's own exit handler.
  std::atexit([] {
    reinterpret_cast<decltype(&hsa_shut_down)>(rig->driver_function("hsa_shut_down"))();
    const auto submitted = rig->queue->submit(region->batch);
    const auto allocated = rig->device->allocate(MemoryKind::device, 1, allocation_alignment);
    delete region;
    delete rig;
    std::fflush(stdout);
    if (submitted || submitted.error().kind != ErrorKind::driver_gone) std::_Exit(3);
    if (allocated || allocated.error().kind != ErrorKind::driver_gone) std::_Exit(4);
  });
  rig = new Rig("amdgpu", "v5");
  region = new Region(*rig, 2, Route::engine);
  rig->run(region->batch);
  EXPECT_TRUE(region->is_right());
}

}  // namespace
}  // namespace baton::test
