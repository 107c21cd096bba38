// What is CUDA's alone in the plugin, on the simulated driver. test/plugins holds the rest.
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "plugins/cuda/cuda_plugin.h"
#include "test/cuda/support.h"

namespace baton::test {
namespace {

std::uint64_t bits(const volatile void* pointer) {
  return reinterpret_cast<std::uint64_t>(pointer);
}

struct Gpu {
  explicit Gpu(const DeviceOptions& options = {}) : device(must(plugin->open(0, options))) {}

  // Uploads `value`, runs the kernel on it, and downloads it again.
  Result<> submit(const std::string& function, int value, std::uint32_t shared_bytes = 0) {
    *staging = value;
    const std::uint64_t arguments[] = {0, bits(cell)};
    const Launch launch{must(module->find_kernel(kernel_name(function))),
                        arguments,
                        {1, 1, 1},
                        {1, 1, 1},
                        shared_bytes};
    const Copy upload{cell, staging, sizeof(int)};
    const Copy download{staging, cell, sizeof(int), download_route};
    ticket = BATON_TRY(queue->submit({.uploads = {&upload, 1},
                                      .launch = &launch,
                                      .downloads = {&download, 1},
                                      .marks_uploads = marks_uploads}));
    return {};
  }

  Result<int> run(const std::string& function, int value, std::uint32_t shared_bytes = 0) {
    BATON_TRY(submit(function, value, shared_bytes));
    BATON_TRY(queue->wait(ticket));
    return *staging;
  }

  int read_steps(Module& from) {
    const Copy download{staging, must(from.find_global("steps")).value().address, sizeof(int)};
    must(queue->submit_and_wait({.downloads = {&download, 1}}));
    return *staging;
  }

  std::unique_ptr<v2::Plugin> plugin = cuda::create_plugin();
  std::vector<DeviceInfo> infos = must(plugin->discover());
  std::unique_ptr<v2::Device> device;
  std::unique_ptr<Module> module = must(device->load(as_image(kernels_cubin())));
  std::unique_ptr<v2::Queue> queue = must(device->create_queue(QueueUse::batches));
  void* cell = must(device->allocate(MemoryKind::device, sizeof(int), allocation_alignment));
  int* staging = static_cast<int*>(
      must(device->allocate(MemoryKind::pinned, sizeof(int), allocation_alignment)));
  Route download_route = Route::engine;
  bool marks_uploads = false;
  v2::Ticket ticket;  // Of the latest `submit`.
};

TEST(CudaPlugin, DescribesItsDevicesWithoutStartingThem) {
  RUN_ALONE({"BATON_SIM_ARCH", "sm_80"});
  const auto plugin = cuda::create_plugin();
  const auto infos = must(plugin->discover());
  ASSERT_EQ(infos.size(), 2);
  EXPECT_EQ(infos[1].architecture, "sm_80");
  EXPECT_EQ(infos[1].uid, "GPU-babababa-baba-baba-baba-bababababa01");
  EXPECT_EQ(infos[1].pci_address, "0000:42:00.0");
  EXPECT_EQ(infos[1].driver, "CUDA 13.0");
  EXPECT_EQ(infos[1].waves_per_compute_unit, 64);
  EXPECT_EQ(counted("calls_cuDevicePrimaryCtxRetain"), 0);
  EXPECT_TRUE(has(error_of(plugin->check_image(0, as_image(kernels_cubin()))), "built for sm_90"));
}

int memory_policy() {
  int mode = -1;
  syscall(SYS_get_mempolicy, &mode, nullptr, 0, nullptr, 0);
  return mode;
}

TEST(CudaPlugin, PinsMemoryOnTheGpusNodeUnlessTheUserChoseAPolicy) {
  if (memory_policy() != MPOL_DEFAULT) GTEST_SKIP() << "NUMA policies are set or forbidden here";
  RUN_ALONE();
  const Gpu gpu;
  const std::uint64_t before = counted("near_allocations");
  must(gpu.device->allocate(MemoryKind::pinned, 4096, allocation_alignment));
  EXPECT_EQ(counted("near_allocations"), before + 1);
  EXPECT_EQ(memory_policy(), MPOL_DEFAULT);

  ASSERT_EQ(syscall(SYS_set_mempolicy, MPOL_LOCAL, nullptr, 0), 0);
  const int chosen = memory_policy();
  must(gpu.device->allocate(MemoryKind::pinned, 4096, allocation_alignment));
  EXPECT_EQ(counted("near_allocations"), before + 1);
  EXPECT_EQ(memory_policy(), chosen);
}

TEST(CudaPlugin, SaysWhyItHasNoDevice) {
  RUN_ALONE({"BATON_SIM_DEVICES", "0"});
  EXPECT_TRUE(
      has(error_of(cuda::create_plugin()->discover()), "cuInit failed with CUDA_ERROR_NO_DEVICE"));
}

TEST(CudaPlugin, WarmBatchCostsSixCallsAndOneWait) {
  RUN_ALONE();
  Gpu gpu;
  must(gpu.run("increment", 0));
  const std::uint64_t calls = counted("driver_calls");
  const std::uint64_t waits = counted("waits");
  EXPECT_EQ(must(gpu.run("increment", 41)), 42);
  EXPECT_EQ(counted("driver_calls") - calls, 6);
  EXPECT_EQ(counted("waits") - waits, 1);
}

TEST(CudaPlugin, AMarkCostsOneCallAndSoDoesFollowingABatchInFlight) {
  RUN_ALONE();
  Gpu gpu;
  const auto events_recorded_by = [&](int batches) {
    const std::uint64_t before = counted("calls_cuEventRecord");
    gpu.cell = must(gpu.device->allocate(MemoryKind::device, sizeof(int), allocation_alignment));
    for (int i = 0; i < batches; ++i) {
      gpu.staging = static_cast<int*>(
          must(gpu.device->allocate(MemoryKind::pinned, sizeof(int), allocation_alignment)));
      must(gpu.submit("increment", i));
    }
    must(gpu.queue->wait(gpu.ticket));
    return counted("calls_cuEventRecord") - before;
  };
  EXPECT_EQ(events_recorded_by(1), 0);
  EXPECT_EQ(events_recorded_by(10), 9);
  gpu.marks_uploads = true;
  EXPECT_EQ(events_recorded_by(1), 1);
}

TEST(CudaPlugin, SharesThePrimaryContextAndSurvivesOthersChangingIt) {
  RUN_ALONE();
  Gpu gpu({.stack_bytes = 8192, .heap_bytes = 1 << 26});
  void* contexts[2] = {};
  for (const int device : {0, 1})
    call_driver("cuDevicePrimaryCtxRetain", &contexts[device], device);
  EXPECT_EQ(gpu.device->native_handles().context, contexts[0]);
  std::size_t limits[2] = {};
  call_driver("cuCtxGetLimit", &limits[0], 0);
  call_driver("cuCtxGetLimit", &limits[1], 2);
  EXPECT_EQ(limits[0], 8192);
  EXPECT_EQ(limits[1], 1 << 26);

  call_driver("cuCtxSetCurrent", contexts[1]);
  gpu.cell = must(gpu.device->allocate(MemoryKind::device, sizeof(int), allocation_alignment));
  must(gpu.module->find_kernel(kernel_name("increment")));
  call_driver("cuCtxSetCurrent", contexts[1]);
  EXPECT_EQ(must(gpu.run("increment", 1)), 2);
  std::thread([&] { EXPECT_EQ(gpu.run("increment", 2).value_or(0), 3); }).join();
  EXPECT_TRUE(
      has(error_of(gpu.plugin->open(1, {.stack_bytes = 1 << 30})), "stack of 1073741824 bytes"));
}

TEST(CudaPlugin, LoadsEveryFormOfImageAndRunsItsConstructorsInOrder) {
  RUN_ALONE();
  Gpu gpu;
  const std::string cubin = kernels_cubin();
  const std::string fatbin = run_toolkit(
      "fatbinary",
      {"--create=OUTPUT", "--64", "--compress=false", "--image3=kind=elf,sm=90,file=INPUT"}, cubin);
  for (const std::string& image : {cubin, in_old_format(cubin), fatbin}) {
    const std::string misaligned = ' ' + image;
    const auto module = must(gpu.device->load(as_image(misaligned).subspan(1)));
    EXPECT_EQ(gpu.read_steps(*module), 0);
    must(module->wait_for_constructors());
    EXPECT_EQ(gpu.read_steps(*module), 123);
  }
  EXPECT_EQ(counted("allocations") - counted("frees"), 2);
  EXPECT_TRUE(has(error_of(gpu.device->load(as_image(".version 8.0 .target sm_80"))),
                  "(221): no PTX compiler: the simulator cannot compile PTX"));
  const std::uint64_t loads = counted("calls_cuModuleLoadDataEx");
  EXPECT_TRUE(has(error_of(gpu.device->load(as_image(cubin).first(999))), "truncated"));
  EXPECT_EQ(counted("calls_cuModuleLoadDataEx"), loads);
}

TEST(CudaPlugin, RunsALoneDestructor) {
  if (!has(kernels_cubin(), "nvptx$device$fini"))
    GTEST_SKIP() << "no CUDA toolkit, or clang 19 left the kernel out, as it rarely does";
  RUN_ALONE();
  Gpu gpu;
  must(gpu.module->wait_for_destructors());
  EXPECT_EQ(gpu.read_steps(*gpu.module), 4);
}

TEST(CudaPlugin, RefusesToSkipConstructorsThatHaveNoKernel) {
  RUN_ALONE();
  Gpu gpu;
  std::string cubin = kernels_cubin();
  for (std::size_t at = 0; (at = cubin.find("$device$init")) != std::string::npos;) cubin[at] = '_';
  EXPECT_TRUE(has(error_of(must(gpu.device->load(as_image(cubin)))->wait_for_constructors()),
                  "no kernel nvptx$device$init"));
}

TEST(CudaPlugin, RaisesTheSharedMemoryLimitOnce) {
  RUN_ALONE();
  Gpu gpu;
  EXPECT_EQ(must(gpu.run("increment", 0, 40 << 10)), 1);
  EXPECT_EQ(counted("calls_cuFuncSetAttribute"), 0);
  for (const std::uint32_t bytes : {200 << 10, 100 << 10, 200 << 10})
    EXPECT_EQ(must(gpu.run("increment", 0, bytes)), 1);
  EXPECT_EQ(counted("calls_cuFuncSetAttribute"), 1);
  EXPECT_TRUE(has(error_of(gpu.run("increment", 0, 300000)), "300000 bytes of dynamic shared"));
  EXPECT_EQ(must(gpu.run("increment", 6)), 7);
}

TEST(CudaPlugin, RefusesALaunchWithTooFewArguments) {
  RUN_ALONE();
  Gpu gpu;
  const Launch launch{must(gpu.module->find_kernel(kernel_name("increment")))};
  EXPECT_TRUE(has(error_of(gpu.queue->submit({.launch = &launch})), "takes 2 arguments"));
  EXPECT_EQ(counted("calls_cuLaunchKernel"), 0);
}

TEST(CudaPlugin, FindsOnlyWhatOthersHavePinnedWhole) {
  RUN_ALONE();
  Gpu gpu;
  std::vector<char> registered(9000), locked(9000);
  char* allocated = nullptr;
  char* managed = nullptr;
  ASSERT_EQ(call_driver("cuMemAllocHost_v2", &allocated, std::size_t{5000}), 0);
  ASSERT_EQ(call_driver("cuMemAllocManaged", &managed, std::size_t{5000}, 1), 0);
  ASSERT_EQ(call_driver("cuMemHostRegister_v2", registered.data(), std::size_t{5000}, 0), 0);
  for (char* start : {allocated, managed, registered.data()}) {
    EXPECT_EQ(gpu.device->find_pinned(start + 8, 4992), start + 8);
    EXPECT_EQ(gpu.device->find_pinned(start + 8, 4993), nullptr);
  }
  EXPECT_EQ(gpu.device->find_pinned(gpu.cell, 1), nullptr);
  EXPECT_EQ(gpu.device->find_pinned(locked.data(), 1), nullptr);
  must(gpu.device->lock(locked.data(), 5000));
  EXPECT_EQ(must(gpu.plugin->open(1, {}))->find_pinned(locked.data() + 8, 8), nullptr);
  gpu.device->unlock(locked.data());

  EXPECT_TRUE(has(error_of(gpu.device->lock(registered.data(), 9000)), "ALREADY_REGISTERED"));
  EXPECT_NE(gpu.device->find_pinned(registered.data(), 8), nullptr);
}

TEST(CudaPlugin, SurvivesARefusalToLockReadOnlyPages) {
  RUN_ALONE();
  Gpu gpu;
  static const char constant[] = "read-only";
  EXPECT_TRUE(has(error_of(gpu.device->lock(const_cast<char*>(constant), sizeof constant)),
                  "cuMemHostRegister"));
  EXPECT_EQ(must(gpu.run("increment", 1)), 2);
}

TEST(CudaPlugin, CopiesMemoryThatIsPinnedInPart) {
  RUN_ALONE();
  Gpu gpu;
  constexpr std::size_t size = 400'000;
  void* on_device = must(gpu.device->allocate(MemoryKind::device, size, allocation_alignment));
  for (const std::size_t offset : {0, 123'457, 390'000}) {
    std::vector<int> source(size / sizeof(int)), result(source.size());
    std::iota(source.begin(), source.end(), offset);
    char* parts[] = {reinterpret_cast<char*>(source.data()) + offset,
                     reinterpret_cast<char*>(result.data()) + offset};
    for (char* part : parts)
      ASSERT_EQ(call_driver("cuMemHostRegister_v2", part, std::size_t{10'000}, 0), 0);
    const Copy upload{on_device, source.data(), size, Route::pageable};
    const Copy download{result.data(), on_device, size, Route::pageable};
    must(gpu.queue->submit_and_wait({.uploads = {&upload, 1}, .downloads = {&download, 1}}));
    EXPECT_TRUE(result == source) << offset;
    for (char* part : parts) ASSERT_EQ(call_driver("cuMemHostUnregister", part), 0);
  }
}

TEST(CudaPlugin, CopiesNothingOfATransferThatOverrunsItsAllocation) {
  RUN_ALONE();
  Gpu gpu;
  const int values[2] = {};
  const Copy upload{gpu.cell, values, sizeof values, Route::pageable};
  EXPECT_TRUE(has(error_of(gpu.queue->submit({.uploads = {&upload, 1}})), "INVALID_VALUE"));
  EXPECT_EQ(counted("engine_copies"), 0);
}

TEST(CudaPlugin, PollingBringsOutWhatTheKernelPrinted) {
  RUN_ALONE();
  Gpu gpu;
  testing::internal::CaptureStdout();
  must(gpu.submit("report", 7));
  while (!must(gpu.queue->poll(gpu.ticket)))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "the device read 7\n");
}

// Submits and polls a kernel whose assertion fails, so no cuStreamSynchronize sees the failure.
void expect_text_of_failed_assertion(Gpu& gpu) {
  testing::internal::CaptureStdout();
  Result<bool> polled = false;
  if (gpu.submit("report", -1))
    while ((polled = gpu.queue->poll(gpu.ticket)) && !*polled)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_TRUE(has(testing::internal::GetCapturedStdout(), "assertion `*cell >= 0` failed"));
}

TEST(CudaPlugin, PollingBringsOutAFailedAssertion) {
  RUN_ALONE();
  Gpu gpu;
  expect_text_of_failed_assertion(gpu);
}

TEST(CudaPlugin, PageableDownloadBringsOutAFailedAssertion) {
  RUN_ALONE();
  Gpu gpu;
  int pageable = 0;
  gpu.staging = &pageable;
  gpu.download_route = Route::pageable;
  expect_text_of_failed_assertion(gpu);
}

TEST(CudaPlugin, StickyErrorKeepsItsCauseAndSparesOtherDevices) {
  RUN_ALONE();
  Gpu gpu;
  EXPECT_TRUE(has(error_of(gpu.run("report", -1)), "CUDA_ERROR_LAUNCH_FAILED (719)"));
  const std::uint64_t calls = counted("driver_calls");
  EXPECT_TRUE(has(error_of(gpu.run("report", 1)), "earlier failure: cu"));
  EXPECT_TRUE(has(error_of(gpu.device->allocate(MemoryKind::device, 8, allocation_alignment)),
                  "LAUNCH_FAILED"));
  EXPECT_EQ(counted("driver_calls"), calls);
  EXPECT_EQ(
      error_of(
          must(gpu.plugin->open(1, {}))->allocate(MemoryKind::device, 8, allocation_alignment)),
      "");
}

TEST(CudaPlugin, FailedSubmitLeavesNothingRunning) {
  RUN_ALONE({"BATON_SIM_FAIL", "call:cuLaunchKernel"});
  Gpu gpu;
  const Result<> refused = gpu.submit("increment", 1);
  ASSERT_TRUE(has(error_of(refused), "cuLaunchKernel of __omp_offloading"));
  EXPECT_EQ(refused.error().kind, ErrorKind::out_of_resources);
  gpu.device->release(MemoryKind::pinned, gpu.staging, sizeof(int));
  EXPECT_EQ(counted("frees"), 1);
}

TEST(CudaPlugin, FailureAfterTheLaunchDoesNotInviteARetry) {
  RUN_ALONE({"BATON_SIM_FAIL", "call:cuMemcpyDtoHAsync_v2"});
  Gpu gpu;
  const Result<> refused = gpu.submit("increment", 1);
  ASSERT_TRUE(has(error_of(refused), "CUDA_ERROR_OUT_OF_MEMORY"));
  EXPECT_EQ(refused.error().kind, ErrorKind::other);
}

TEST(CudaPlugin, FailedWaitDoesNotInviteARetry) {
  RUN_ALONE({"BATON_SIM_FAIL", "call:cuStreamSynchronize"});
  Gpu gpu;
  const Result<int> result = gpu.run("increment", 1);
  ASSERT_TRUE(has(error_of(result), "cuStreamSynchronize failed with CUDA_ERROR_OUT_OF_MEMORY"));
  EXPECT_EQ(result.error().kind, ErrorKind::other);
  EXPECT_TRUE(has(error_of(gpu.run("increment", 1)), "earlier failure"));
}

TEST(CudaPlugin, WaitLimitCoversPolling) {
  RUN_ALONE({"BATON_SIM_FAIL", "hang"});
  Gpu gpu({.wait_limit = std::chrono::seconds(1)});
  must(gpu.submit("increment", 1));
  Result<bool> polled = false;
  while ((polled = gpu.queue->poll(gpu.ticket)) && !*polled)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_TRUE(has(error_of(polled), "limit of 1 s passed while waiting for 1 uploads, kernel"));
}

TEST(CudaPlugin, WaitLimitCoversPageableDownloadsToo) {
  RUN_ALONE({"BATON_SIM_FAIL", "hang"});
  Gpu gpu({.wait_limit = std::chrono::seconds(1)});
  gpu.download_route = Route::pageable;
  const std::string error = error_of(gpu.submit("increment", 1));
  EXPECT_TRUE(has(error, "limit of 1 s"));
  EXPECT_TRUE(has(error, kernel_name("increment")));
  gpu.device->release(MemoryKind::device, gpu.cell, sizeof(int));  // Would wait for the kernel.
}

TEST(CudaPlugin, ReportsADriverThatShutDownFirst) {
  if (kernels_cubin().empty()) GTEST_SKIP() << no_toolkit;
  std::string outputs;
  for (int seed = 0; seed < 12; ++seed) {
    const auto outcome = rerun_alone({{"BATON_SIM_SEED", std::to_string(seed)}});
    if (!outcome) {
      static Gpu* gpu;
      std::atexit([] {
        gpu->device->release(MemoryKind::device, gpu->cell, sizeof(int));
        const auto result = gpu->queue->submit({});
        std::puts(result                                          ? "<alive>"
                  : result.error().kind == ErrorKind::driver_gone ? "<gone>"
                                                                  : "<other>");
        delete gpu;
      });
      gpu = new Gpu;
      return;
    }
    EXPECT_EQ(outcome->status, 0) << *outcome;
    outputs += outcome->out;
  }
  EXPECT_TRUE(has(outputs, "<alive>") && has(outputs, "<gone>") && !has(outputs, "<other>"))
      << outputs;
}

}  // namespace
}  // namespace baton::test
