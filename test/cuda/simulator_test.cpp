// Misuses the simulated CUDA driver, to see that it notices.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "plugins/cuda/driver.h"
#include "test/cuda/support.h"

namespace baton::test {
namespace {

using cuda::DeviceAddress;

// Device 0 is current, with the kernels loaded, a stream and some memory.
struct Session : cuda::Driver {
  Session() {
    must(start());
    for (const int device : {1, 0}) {
      must(call(retain_context, &contexts[device], device));
      must(call(set_context, contexts[device]));
      must(call(allocate_device, &cells[device], sizeof(int)));
    }
    must(call(create_stream, &stream, 1));
    must(call(load_module, &module, cubin.data(), 0, nullptr, nullptr));
    must(call(allocate_host, reinterpret_cast<void**>(&pinned), 2 * sizeof(int), 0));
    pinned[0] = pinned[1] = 0;
  }

  int run(const std::string& name, DeviceAddress argument, unsigned threads = 1,
          unsigned shared = 0) const {
    cuda::FunctionHandle function = nullptr;
    must(call(get_function, &function, module, name.c_str()));
    DeviceAddress none = 0;
    void* arguments[] = {&none, &argument};
    return launch(function, 1, 1, 1, threads, 1, 1, shared, stream, arguments, nullptr);
  }

  // What follows in the stream stays unfinished until pinned[1] is set.
  void block_stream() const { run(kernel_name("await_flag"), cuda::device_address(&pinned[1])); }

  DeviceAddress global(const char* name) const {
    DeviceAddress address = 0;
    must(call(get_global, &address, nullptr, module, name));
    return address;
  }

  std::string cubin = kernels_cubin();
  cuda::ContextHandle contexts[2] = {};
  DeviceAddress cells[2] = {};
  cuda::StreamHandle stream = nullptr;
  cuda::ModuleHandle module = nullptr;
  int* pinned = nullptr;
};

struct Misuse {
  const char* rule;
  void (*commit)(Session& session);
};

const Misuse misuses[] = {
    {"host-touches-device-memory",
     [](Session& session) {
       session.run(kernel_name("increment"), session.cells[0]);
       session.wait_for_stream(session.stream);
       *reinterpret_cast<volatile int*>(session.cells[0]) = 1;
     }},
    {"free-in-use",
     [](Session& session) {
       session.block_stream();
       session.upload(session.cells[0], session.pinned, 4, session.stream);
       session.free_device(session.cells[0]);
     }},
    {"unlock-in-use",
     [](Session& session) {
       int value = 0;
       session.register_host(&value, 4, 0);
       session.block_stream();
       session.upload(session.cells[0], &value, 4, session.stream);
       session.unregister_host(&value);
     }},
    {"executable-destroyed-in-use",
     [](Session& session) {
       session.block_stream();
       session.unload_module(session.module);
     }},
    {"invalid-free",
     [](Session& session) { session.free_device(cuda::device_address(session.pinned)); }},
    {"stale-handle",
     [](Session& session) {
       session.destroy_stream(session.stream);
       session.query_stream(session.stream);
     }},
    {"wrong-context",
     [](Session& session) {
       session.set_context(session.contexts[1]);
       session.upload(session.cells[0], session.pinned, 4, session.stream);
     }},
    {"bad-host-pointer",
     [](Session& session) {
       session.upload(session.cells[0], reinterpret_cast<void*>(session.cells[1]), 4,
                      session.stream);
     }},
    {"overlapping-copy",
     [](Session& session) {
       session.copy_within(session.cells[0] + 1, session.cells[0], 2, session.stream);
     }},
    {"missing-argument",
     [](Session& session) {
       cuda::FunctionHandle function = nullptr;
       session.get_function(&function, session.module, kernel_name("increment").c_str());
       void* arguments[] = {&function, nullptr};
       session.launch(function, 1, 1, 1, 1, 1, 1, 0, session.stream, arguments, nullptr);
     }},
    {"damaged-image",
     [](Session& session) {
       session.cubin[46] = 1;  // Puts e_shoff beyond the address space.
       session.load_module(&session.module, session.cubin.data(), 0, nullptr, nullptr);
     }},
    {"function-array", [](Session& session) { session.run("nvptx$device$init", 0); }},
    {"reduction-block",
     [](Session& session) { session.run(kernel_name("add_up"), session.cells[0]); }},
    {"indirect-table",
     [](Session& session) {
       const DeviceAddress table[] = {session.cells[0], 3};
       session.upload(session.global("__omp_rtl_device_environment") + 24, table, sizeof table,
                      session.stream);
       session.run(kernel_name("increment"), session.cells[0]);
     }},
    {"old-abi", [](Session& session) { call_driver("cuMemAlloc", session.cells, 4); }},
};

TEST(CudaSimulator, StopsAtEachBrokenRule) {
  if (kernels_cubin().empty()) GTEST_SKIP() << no_toolkit;
  for (const Misuse& misuse : misuses) {
    if (const auto outcome = rerun_alone({{"RULE", misuse.rule}})) {
      EXPECT_NE(outcome->status, 0);
      EXPECT_TRUE(has(outcome->err, fmt::format("broken rule [{}]", misuse.rule))) << *outcome;
    } else if (std::string_view(std::getenv("RULE")) == misuse.rule) {
      Session session;
      misuse.commit(session);
      session.wait_for_stream(session.stream);
    }
  }
}

TEST(CudaSimulator, RefusesWhatTheDriverRefuses) {
  RUN_ALONE();
  Session session;
  const std::string increment = kernel_name("increment");
  EXPECT_EQ(session.run(increment, session.cells[0], 129), 1);  // Clang compiled it for 128.
  EXPECT_EQ(session.run(increment, session.cells[0], 0), 1);
  EXPECT_EQ(session.run(increment, session.cells[0], 1, (48 << 10) + 1), 1);
  EXPECT_EQ(session.upload(session.cells[0], session.pinned, 5, session.stream), 1);
  EXPECT_EQ(session.download(session.pinned, session.global("steps"), 5, session.stream), 1);
  cuda::FunctionHandle function = nullptr;
  EXPECT_EQ(session.get_function(&function, session.module, "steps"), 500);
  std::thread([&] { EXPECT_EQ(session.allocate_device(session.cells, 4), 201); }).join();
  session.cubin[49] = 80;  // In e_flags.
  EXPECT_EQ(session.load_module(&session.module, session.cubin.data(), 0, nullptr, nullptr), 209);
  EXPECT_EQ(counted("dispatches") + counted("engine_copies"), 0);
}

TEST(CudaSimulator, RefusesACubinForAnotherGpuOfItsFamily) {
  RUN_ALONE({"BATON_SIM_ARCH", "sm_103"});
  cuda::Driver driver;
  must(driver.start());
  cuda::ContextHandle context = nullptr;
  must(driver.call(driver.retain_context, &context, 0));
  must(driver.call(driver.set_context, context));
  for (const auto& [target, status] : {std::pair{"sm_100a", 209}, {"sm_100f", 0}, {"sm_103a", 0}}) {
    const std::string cubin =
        run_toolkit("ptxas", {fmt::format("-arch={}", target), "INPUT", "-o", "OUTPUT"},
                    fmt::format(".version 8.8\n.target {}\n.address_size 64\n", target));
    cuda::ModuleHandle module = nullptr;
    EXPECT_EQ(driver.load_module(&module, cubin.data(), 0, nullptr, nullptr), status) << target;
  }
}

TEST(CudaSimulator, FixesTheHeapSizeOnceAKernelUsesIt) {
  RUN_ALONE();
  Session session;
  for (const auto& [kernel, status] : {std::pair{"increment", 0}, {"use_heap", 1}}) {
    EXPECT_EQ(session.run(kernel_name(kernel), session.cells[0]), 0);
    EXPECT_EQ(session.wait_for_stream(session.stream), 0);
    EXPECT_EQ(session.set_limit(cuda::api::limit_heap, 1 << 24), status) << kernel;
  }
}

TEST(CudaSimulator, RefusesACopyThatIsPinnedInPart) {
  RUN_ALONE();
  Session session;
  char bytes[4] = {};
  for (char& pinned : bytes) {
    must(session.call(session.register_host, &pinned, 1, 0));
    EXPECT_EQ(session.upload(session.cells[0], bytes, 4, session.stream), 1);
    EXPECT_EQ(session.download(bytes, session.cells[0], 4, session.stream), 1);
    must(session.call(session.unregister_host, &pinned));
  }
  EXPECT_EQ(session.download(bytes, session.cells[0], 4, session.stream), 0);
}

TEST(CudaSimulator, ReadsPinnedMemoryInStreamOrderAndPageableMemoryAtOnce) {
  RUN_ALONE();
  Session session;
  session.block_stream();
  session.upload(session.cells[0], session.pinned, 4, session.stream);
  session.pinned[0] = 5;
  EXPECT_EQ(session.query_stream(session.stream), 600);
  EXPECT_EQ(counted("waits"), 0);
  session.pinned[1] = 1;
  int pageable = 0;
  session.download(&pageable, session.cells[0], 4, session.stream);
  EXPECT_EQ(pageable, 5);

  session.upload(session.global("steps"), &pageable, 4, session.stream);
  pageable = 6;
  session.download(&pageable, session.global("steps"), 4, session.stream);
  EXPECT_EQ(pageable, 5);
  EXPECT_EQ(counted("hidden_waits"), 3);
  EXPECT_EQ(counted("waits"), 3);
}

TEST(CudaSimulator, LoadingWaitsForTheContextsWork) {
  RUN_ALONE();
  Session session;
  const std::string name = kernel_name("increment");
  cuda::FunctionHandle function = nullptr;
  // Holds a kernel up until the call has begun to wait for it.
  const auto expect_wait = [&](const auto& load) {
    const std::uint64_t before = counted("hidden_waits");
    session.pinned[1] = 0;
    session.block_stream();
    const std::jthread releaser([&](const std::stop_token& returned) {
      while (counted("hidden_waits") == before && !returned.stop_requested())
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      session.pinned[1] = 1;
    });
    EXPECT_EQ(load(), 0);
    EXPECT_EQ(counted("hidden_waits"), before + 1);
  };
  const auto look_up = [&] {
    return session.get_function(&function, session.module, name.c_str());
  };
  expect_wait(look_up);
  cuda::ModuleHandle second = nullptr;
  expect_wait(
      [&] { return session.load_module(&second, session.cubin.data(), 0, nullptr, nullptr); });

  session.pinned[1] = 0;
  session.block_stream();
  EXPECT_EQ(look_up(), 0);
  session.pinned[1] = 1;
  EXPECT_EQ(session.wait_for_stream(session.stream), 0);
}

TEST(CudaSimulator, EagerLoadingSparesLookUpsTheWait) {
  RUN_ALONE({"CUDA_MODULE_LOADING", "EAGER"});
  Session session;
  session.block_stream();
  EXPECT_EQ(session.run(kernel_name("increment"), session.cells[0]), 0);
  session.pinned[1] = 1;
  EXPECT_EQ(session.wait_for_stream(session.stream), 0);
  EXPECT_EQ(counted("hidden_waits"), 0);
}

TEST(CudaSimulator, EventHoldsBackAnotherStream) {
  RUN_ALONE();
  Session session;
  void* event = nullptr;
  cuda::StreamHandle other = nullptr;
  must(session.call(session.create_stream, &other, 1));
  call_driver("cuEventCreate", &event, 0);
  session.block_stream();
  session.upload(session.cells[0], session.pinned, 4, session.stream);
  call_driver("cuEventRecord", event, session.stream);
  call_driver("cuStreamWaitEvent", other, event, 0);
  EXPECT_EQ(call_driver("cuEventQuery", event), 600);
  EXPECT_EQ(session.query_stream(other), 600);
  session.pinned[1] = 1;
  EXPECT_EQ(session.wait_for_stream(other), 0);
  EXPECT_EQ(call_driver("cuEventQuery", event), 0);
}

TEST(CudaSimulator, KernelFailuresAreSticky) {
  if (kernels_cubin().empty()) GTEST_SKIP() << no_toolkit;
  struct Case {
    const char* injected;
    const char* kernel;
    int device_of_memory;
    int status;
  };
  const Case cases[] = {{"", "increment", 1, 700},
                        {"", "report", 0, 719},
                        {"fault", "increment", 0, 700},
                        {"trap", "increment", 0, 719},
                        {"lose", "increment", 0, 214}};
  for (const Case& each : cases) {
    const std::string number = std::to_string(&each - cases);
    if (const auto outcome = rerun_alone({{"CASE", number}, {"BATON_SIM_FAIL", each.injected}})) {
      EXPECT_EQ(outcome->status, 0) << *outcome;
    } else if (std::getenv("CASE") == number) {
      Session session;
      session.upload(session.cells[0], session.pinned, 4, session.stream);
      session.run(kernel_name(each.kernel), session.cells[each.device_of_memory]);
      EXPECT_EQ(session.wait_for_stream(session.stream), each.status);
      EXPECT_EQ(session.allocate_device(session.cells, 4), each.status);
    }
  }
}

TEST(CudaSimulator, RunsOutOfWhatItIsToldTo) {
  RUN_ALONE({"BATON_SIM_FAIL", "memory:4,queues:2,signals,locks"});
  Session session;
  void* event = nullptr;
  EXPECT_EQ(session.allocate_device(session.cells, 4), 2);
  EXPECT_EQ(session.create_stream(&session.stream, 1), 2);
  EXPECT_EQ(call_driver("cuEventCreate", &event, 0), 2);
  EXPECT_EQ(session.register_host(&event, 4, 0), 2);
}

TEST(CudaSimulator, FailsInAForkedChild) {
  RUN_ALONE();
  Session session;
  const pid_t child = fork();
  if (child == 0) _exit(session.init(0) * 10 + session.wait_for_stream(session.stream));
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 33);  // CUDA_ERROR_NOT_INITIALIZED from both.
}

}  // namespace
}  // namespace baton::test
