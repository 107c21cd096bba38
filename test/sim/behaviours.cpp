// Scenarios that keep the rules. Some print what they saw, where the driver has a choice.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "test/sim/machine.h"

namespace baton::test {
namespace {

constexpr hsa_packet_type_t kDispatch = HSA_PACKET_TYPE_KERNEL_DISPATCH;
constexpr uint32_t kCoarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
constexpr int kPoison = static_cast<int>(0xa5a5a5a5);

int pageable[16];
const int kReadOnly[16] = {1};

void say(bool happened) { std::puts(happened ? "yes" : "no"); }

const char* name_of(hsa_status_t status) {
  const char* text = "";
  OK(hsa_status_string(status, &text));
  return text;
}

hsa_amd_pointer_info_t pointer_info(const void* pointer) {
  hsa_amd_pointer_info_t info{sizeof info};
  OK(hsa_amd_pointer_info(pointer, &info, nullptr, nullptr, nullptr));
  return info;
}

// Upload, kernel and download, with one wait.
void run_chain(const Machine& machine, int input) {
  int* host = machine.pinned(input);
  int* device = machine.on_device();
  const Dispatch kernel = machine.dispatch("add_one", device, device);
  machine.publish(Machine::barrier(machine.upload(device, host)));
  machine.submit(kernel);
  wait_for(machine.download(host, device, {kernel.completion_signal}));
  REQUIRE(*host == input + 1);
  OK(hsa_amd_memory_pool_free(device));
}

SCENARIO(chain) { run_chain(machine, 41); }

SCENARIO(chains_on_threads) {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([own = machine]() mutable {
      own.queue = own.new_queue();
      for (uint32_t input = 0; input < kQueueSize; ++input) run_chain(own, input);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

SCENARIO(fill_ring_many_times) {
  const hsa_signal_t all = new_signal(10 * kQueueSize);
  for (uint64_t id = 0; id < 10 * kQueueSize; ++id) {
    while (id - hsa_queue_load_read_index_scacquire(machine.queue) >= kQueueSize) {
    }
    machine.submit(Machine::barrier({}, all));
  }
  wait_for(all);
}

SCENARIO(agent_scope_between_kernels) {
  int* host = machine.pinned(1);
  int* device = machine.on_device();
  Dispatch kernels[] = {machine.dispatch("add_one", device, host),
                        machine.dispatch("add_one", device, device),
                        machine.dispatch("add_one", host, device)};
  kernels[0].header = make_header(kDispatch, true, kSystem, kAgent);
  kernels[1].header = make_header(kDispatch, true, kAgent, kAgent);
  kernels[2].header = make_header(kDispatch, true, kAgent, kSystem);
  for (const Dispatch& kernel : kernels) machine.submit(kernel);
  wait_for(kernels[2].completion_signal);
  wait_for(machine.download(host + 1, device));
  REQUIRE(host[0] == 4 && host[1] == 3);
}

SCENARIO(held_kernel_blocks_nothing_else) {
  int* flag = machine.pinned();
  int* result = machine.pinned();
  const Dispatch held = machine.dispatch("wait_for_flag", result, flag);
  machine.submit(held);
  while (std::atomic_ref(*result) == 0) usleep(100);
  machine.queue = machine.new_queue();
  run_chain(machine, 1);
  REQUIRE(hsa_signal_load_scacquire(held.completion_signal) == 1);
  std::atomic_ref<int>{*flag}.store(1);
  wait_for(held.completion_signal);
  REQUIRE(*result == 7);
}

SCENARIO(slow_thread_ends_wait) {
  const uint64_t waits_before = baton_sim_counter("waits");
  const hsa_signal_t signal = new_signal();
  std::thread releaser([&] {
    usleep(400'000);
    hsa_signal_store_screlease(signal, 0);
  });
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, 150'000'000,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
  }
  releaser.join();
  REQUIRE(baton_sim_counter("waits") == waits_before + 1);
}

SCENARIO(handler_runs_on_another_thread) {
  static const hsa_signal_t handled = new_signal();
  const auto handler = [](hsa_signal_value_t, void*) {
    REQUIRE(gettid() != getpid());
    hsa_signal_subtract_screlease(handled, 1);
    return false;
  };
  const hsa_signal_t copied = machine.upload(machine.on_device(), machine.pinned());
  OK(hsa_amd_signal_async_handler(copied, HSA_SIGNAL_CONDITION_EQ, 0, handler, nullptr));
  wait_for(handled);
  REQUIRE(baton_sim_counter("handler_hops") == 1);

  hsa_signal_t gpu_only{};
  OK(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &gpu_only));
  REQUIRE(hsa_amd_signal_async_handler(gpu_only, HSA_SIGNAL_CONDITION_EQ, 0, handler, nullptr) ==
          HSA_STATUS_ERROR_INVALID_SIGNAL);
}

SCENARIO(shutdown_waits_for_handler) {
  static std::atomic<int> stage;
  const auto handler = [](hsa_signal_value_t, void*) {
    stage = 1;
    usleep(20'000);
    stage = 2;
    return false;
  };
  OK(hsa_amd_signal_async_handler(new_signal(0), HSA_SIGNAL_CONDITION_EQ, 0, handler, nullptr));
  while (stage == 0) usleep(100);
  OK(hsa_shut_down());
  REQUIRE(stage == 2);
}

SCENARIO(copy_to_peer) {
  const uint64_t waits_before = baton_sim_counter("waits");
  int* host = machine.pinned(9);
  int* near = machine.on_device();
  int* far = machine.allocate(machine.gpus.at(1), kCoarse);
  OK(hsa_amd_agents_allow_access(2, machine.gpus.data(), nullptr, far));
  const hsa_signal_t uploaded = machine.upload(near, host);
  const hsa_signal_t moved = new_signal();
  OK(hsa_amd_memory_async_copy(far, machine.gpus[1], near, machine.gpu, sizeof(int), 1, &uploaded,
                               moved));
  wait_for(moved);
  OK(hsa_memory_copy(pageable, far, sizeof(int)));
  REQUIRE(pageable[0] == 9 && baton_sim_counter("peer_copies") == 1);
  REQUIRE(baton_sim_counter("hidden_waits") == 1 && baton_sim_counter("waits") == waits_before + 2);
}

SCENARIO(copy_arguments_are_checked) {
  const hsa_signal_t null_signal{};
  const auto copy = [&](hsa_agent_t source, uint32_t count, const hsa_signal_t* dependencies) {
    return hsa_amd_memory_async_copy(machine.on_device(), machine.gpu, machine.pinned(), source, 4,
                                     count, dependencies, new_signal());
  };
  REQUIRE(copy(machine.cpu, 0, &null_signal) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  REQUIRE(copy(machine.cpu, 1, &null_signal) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  REQUIRE(copy({}, 0, nullptr) == HSA_STATUS_ERROR_INVALID_AGENT);
}

SCENARIO(pointer_info_gives_what_was_asked_for) {
  int* device = machine.allocate(machine.gpu, kCoarse, 2 * sizeof(int));
  const hsa_amd_pointer_info_t info = pointer_info(device + 1);
  REQUIRE(info.hostBaseAddress == device && info.sizeInBytes == 2 * sizeof(int));
  REQUIRE(pointer_info(device + 2).type == HSA_EXT_POINTER_TYPE_UNKNOWN);
  machine.lock(pageable, sizeof pageable);
  machine.lock(pageable + 1, sizeof(int));
  REQUIRE(pointer_info(pageable + 1).hostBaseAddress == pageable + 1);
}

SCENARIO(poison_is_cheap) {
  constexpr size_t kBytes = size_t{2} << 30;
  int* host = machine.pinned();
  REQUIRE(host[1] == kPoison);
  wait_for(machine.download(host, machine.allocate(machine.gpu, kCoarse, kBytes) + kBytes / 8));
  REQUIRE(host[0] == kPoison);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  REQUIRE(static_cast<size_t>(usage.ru_maxrss) << 10 < kBytes / 4);
}

SCENARIO(init_is_counted) {
  OK(hsa_init());
  OK(hsa_shut_down());
  run_chain(machine, 1);
  OK(hsa_shut_down());
  REQUIRE(hsa_shut_down() == HSA_STATUS_ERROR_NOT_INITIALIZED);
  run_chain(Machine(), 2);
}

SCENARIO(calls_fail_in_child) {
  const hsa_amd_memory_pool_t pool = machine.pool(machine.gpu, kCoarse);
  if (fork() == 0) {
    void* memory = nullptr;
    OK(hsa_init());
    REQUIRE(hsa_amd_memory_pool_allocate(pool, kPage, 0, &memory) != HSA_STATUS_SUCCESS);
    _exit(0);
  }
  int status = 1;
  wait(&status);
  REQUIRE(status == 0);
  run_chain(machine, 1);
}

SCENARIO(handled_fault_lets_host_release_waiter) {
  static const hsa_signal_t copied = new_signal();
  const auto handler = [](const hsa_amd_event_t* event, void*) {
    REQUIRE(event->memory_fault.virtual_address == reinterpret_cast<uint64_t>(pageable));
    hsa_signal_store_screlease(copied, -1);
    return HSA_STATUS_SUCCESS;
  };
  OK(hsa_amd_register_system_event_handler(handler, nullptr));
  wait_for(machine.upload(machine.on_device(), pageable, {}, copied));
  REQUIRE(hsa_signal_load_scacquire(copied) == -1);
}

SCENARIO(truncated_images_are_refused) {
  const std::string image = read_code_object("gfx90a");
  for (size_t size = 1; size < image.size(); size += 61) {
    REQUIRE(machine.load(image.substr(0, size)) == HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
  }
}

SCENARIO(trap) { machine.run(machine.dispatch("trap", nullptr, nullptr)); }

SCENARIO(trap_without_callback) {
  OK(hsa_queue_create(machine.gpu, kQueueSize, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX,
                      UINT32_MAX, &machine.queue));
  trap(machine);
}

SCENARIO(second_dispatch) {
  machine.run(machine.add_one());
  std::puts("first done");
  const Dispatch packet = machine.add_one();
  machine.submit(packet);
  if (machine.argument.empty()) return wait_for(packet.completion_signal);
  REQUIRE(hsa_signal_wait_scacquire(packet.completion_signal, HSA_SIGNAL_CONDITION_EQ, 0,
                                    200'000'000, HSA_WAIT_STATE_BLOCKED) == 1);
}

// These print what they find.

SCENARIO(load) {
  const hsa_status_t status = machine.load(read_code_object(machine.argument));
  std::puts(name_of(status));
  if (status != HSA_STATUS_SUCCESS) return;
  OK(hsa_executable_freeze(machine.executable, nullptr));
  int* result = machine.pinned();
  machine.run(machine.dispatch("read_globals", result, nullptr));
  std::printf("result %d\n", *result);
}

SCENARIO(describe_gpus) {
  std::printf("%zu GPUs\n", machine.gpus.size());
  for (const hsa_agent_t gpu : machine.gpus) {
    char isa_name[128] = {};
    hsa_isa_t isa{};
    uint32_t node = 0;
    uint32_t wave = 0;
    uint64_t properties = 0;
    OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_ISA, &isa));
    OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, isa_name));
    OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NODE, &node));
    OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_WAVEFRONT_SIZE, &wave));
    OK(hsa_agent_get_info(gpu, static_cast<hsa_agent_info_t>(0xA114), &properties));
    std::printf("node %u %s wave%u%s\n", node, isa_name, wave, (properties & 2) != 0 ? " APU" : "");
  }
}

SCENARIO(use_pageable_directly) {
  machine.run(machine.dispatch("add_one", pageable, pageable));
  std::printf("result %d\n", pageable[0]);
}

SCENARIO(allocate_until_refused) {
  const hsa_amd_memory_pool_t pool = machine.pool(machine.gpu, kCoarse);
  void* memory = nullptr;
  int mebibytes = 0;
  while (hsa_amd_memory_pool_allocate(pool, 1 << 20, 0, &memory) == HSA_STATUS_SUCCESS) ++mebibytes;
  std::printf("%d MiB\n", mebibytes);
}

// These say yes or no.

SCENARIO(lock_is_aliased) {
  int* locked = machine.lock(pageable + 1, sizeof(int));
  machine.run(machine.dispatch("add_one", locked, locked));
  REQUIRE(pageable[1] == 1);
  const bool aliased = locked != pageable + 1;
  const hsa_amd_pointer_info_t info = pointer_info(pageable + 1);
  REQUIRE(info.type == (aliased ? HSA_EXT_POINTER_TYPE_LOCKED : HSA_EXT_POINTER_TYPE_UNKNOWN));
  REQUIRE(!aliased || (info.agentBaseAddress == locked && info.hostBaseAddress == pageable + 1));
  REQUIRE(pointer_info(machine.pinned() + 1).type == HSA_EXT_POINTER_TYPE_HSA);
  OK(hsa_amd_memory_unlock(pageable + 1));
  say(aliased);
}

SCENARIO(read_only_lock_is_refused) {
  void* locked = nullptr;
  say(hsa_amd_memory_lock(const_cast<int*>(kReadOnly), sizeof kReadOnly, nullptr, 0, &locked) != 0);
}

SCENARIO(lock_takes_pool_memory_away) {
  int* host = machine.pinned();
  void* locked = nullptr;
  if (hsa_amd_memory_lock(host, sizeof(int), nullptr, 0, &locked) != 0) return say(false);
  OK(hsa_amd_memory_unlock(host));
  hsa_amd_pointer_info_t info{sizeof info};
  uint32_t users = 1;
  hsa_agent_t* list = nullptr;
  OK(hsa_amd_pointer_info(host, &info, std::malloc, &users, &list));
  std::free(list);
  REQUIRE(users == 0);
  say(true);
}

SCENARIO(kernels_without_barrier_bit_swap) {
  int* value = machine.pinned();
  const hsa_signal_t gate = machine.block_queue();
  const Dispatch first = machine.dispatch("add_one", value + 1, value);
  Dispatch second = machine.dispatch("add_one", value + 2, value + 1);
  second.header = make_header(kDispatch, /*barrier=*/false);
  machine.submit(first);
  machine.submit(second);
  hsa_signal_store_screlease(gate, 0);
  wait_for(first.completion_signal);
  wait_for(second.completion_signal);
  say(value[2] != 2);
}

SCENARIO(unlinked_copies_swap) {
  int* device = machine.on_device();
  int* result = machine.pinned();
  const hsa_signal_t gate = new_signal();
  const hsa_signal_t first = machine.upload(device, machine.pinned(1), {gate});
  const hsa_signal_t second = machine.upload(device, machine.pinned(2));
  hsa_signal_store_screlease(gate, 0);
  wait_for(machine.download(result, device, {first, second}));
  say(*result == 1);
}

SCENARIO(kernel_overtakes_upload) {
  int* device = machine.on_device();
  int* result = machine.pinned();
  const Dispatch kernel = machine.dispatch("add_one", result, device);
  const hsa_signal_t gate = machine.block_queue();
  machine.upload(device, machine.pinned(1), {gate});
  machine.submit(kernel);
  hsa_signal_store_screlease(gate, 0);
  wait_for(kernel.completion_signal);
  say(*result != 2);
}

SCENARIO(packet_starts_without_doorbell) {
  // Two rounds of another queue's work give the first queue its chance.
  const hsa_signal_t done = new_signal();
  const uint64_t id = machine.publish(Machine::barrier({}, done));
  Machine other = machine;
  other.queue = other.new_queue();
  run_chain(other, 1);
  run_chain(other, 2);
  say(hsa_signal_load_scacquire(done) == 0);
  machine.ring(id);
  wait_for(done);
}

SCENARIO(wait_ends_early) {
  bool early = false;
  for (int round = 0; round < 20; ++round) {
    const hsa_signal_t done = new_signal();
    machine.submit(Machine::barrier({}, done));
    while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                     HSA_WAIT_STATE_BLOCKED) != 0) {
      early = true;
    }
  }
  REQUIRE(baton_sim_counter("waits") == 20);
  say(early);
}

bool probes_at_exit = false;

[[gnu::destructor]] void probe_driver_at_exit() {
  if (probes_at_exit) say(hsa_shut_down() == HSA_STATUS_ERROR_NOT_INITIALIZED);
}

SCENARIO(driver_stops_before_destructors) { probes_at_exit = true; }

}  // namespace
}  // namespace baton::test
