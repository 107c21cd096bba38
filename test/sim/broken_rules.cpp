// Scenarios that each do one thing that the driver does not allow.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "test/sim/machine.h"

namespace baton::test {
namespace {

constexpr hsa_packet_type_t kDispatch = HSA_PACKET_TYPE_KERNEL_DISPATCH;

int pageable[16];

// Runs add_one with one field of its packet changed.
#define BAD_DISPATCH(name, field, value) \
  SCENARIO(name) {                       \
    Dispatch packet = machine.add_one(); \
    packet.field = value;                \
    machine.run(packet);                 \
  }

BAD_DISPATCH(zeroed_header, header, 0)
BAD_DISPATCH(reserved_word, reserved2, 1)
BAD_DISPATCH(reserved_scope, header, packet.header | 3 << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE)
BAD_DISPATCH(no_dimensions, setup, 0)
BAD_DISPATCH(empty_grid, grid_size_x, 0)
BAD_DISPATCH(unused_dimension, grid_size_y, 2)
BAD_DISPATCH(huge_group, workgroup_size_x, 1025)
BAD_DISPATCH(too_much_lds, group_segment_size, 65537)
BAD_DISPATCH(too_much_scratch, private_segment_size, 1 << 20)
BAD_DISPATCH(not_a_kernel, kernel_object, packet.kernel_object + 4)
BAD_DISPATCH(misaligned_kernargs, kernarg_address, static_cast<char*>(packet.kernarg_address) + 8)
BAD_DISPATCH(unarmed_completion, completion_signal, new_signal(0))
BAD_DISPATCH(no_fences, header, make_header(kDispatch, true, HSA_FENCE_SCOPE_NONE))
BAD_DISPATCH(host_read_at_agent_scope, header, make_header(kDispatch, true, kAgent, kSystem))
BAD_DISPATCH(host_write_at_agent_scope, header, make_header(kDispatch, true, kSystem, kAgent))

SCENARIO(too_little_lds) {
  Dispatch packet = machine.dispatch("index_lds", machine.pinned(), machine.pinned());
  packet.group_segment_size -= 4;
  machine.run(packet);
}

SCENARIO(group_beyond_launch_bounds) {
  // C has no way to declare the bound, so lower it in the first kernel's metadata: 1024 becomes
  // 256.
  const std::string bound = ".max_flat_workgroup_size\xcd\x04";
  std::string image = read_code_object("gfx90a");
  image.at(image.find(bound) + bound.size() - 1) = 1;
  OK(machine.load(image));
  OK(hsa_executable_freeze(machine.executable, nullptr));
  Dispatch packet = machine.add_one();
  packet.workgroup_size_x = packet.grid_size_x = 512;
  machine.run(packet);
}

SCENARIO(leave_hidden_arguments_unset) {
  machine.run(machine.dispatch("read_group_size", machine.pinned(), nullptr));
}

SCENARIO(overrun_lds) {
  machine.run(machine.dispatch("index_lds", machine.pinned(), machine.pinned(4096)));
}

SCENARIO(overrun_scratch) {
  machine.run(machine.dispatch("index_scratch", machine.pinned(), machine.pinned(4096)));
}

SCENARIO(change_packet) {
  const hsa_signal_t gate = machine.block_queue();
  const Dispatch packet = machine.add_one();
  machine.slot(machine.submit(packet))->grid_size_x = 2;
  hsa_signal_store_screlease(gate, 0);
  wait_for(packet.completion_signal);
}

SCENARIO(change_kernargs) {
  const hsa_signal_t gate = machine.block_queue();
  const Dispatch packet = machine.add_one();
  machine.submit(packet);
  *static_cast<int**>(packet.kernarg_address) = machine.pinned();
  hsa_signal_store_screlease(gate, 0);
  wait_for(packet.completion_signal);
}

SCENARIO(ring_with_write_index) { machine.ring(machine.publish(machine.add_one()) + 1); }

SCENARIO(ring_single_queue_backwards) {
  machine.queue = machine.new_queue(HSA_QUEUE_TYPE_SINGLE);
  const uint64_t first = machine.publish(machine.add_one());
  machine.submit(machine.add_one());
  machine.ring(first);
}

SCENARIO(ring_before_publishing) {
  machine.ring(hsa_queue_add_write_index_relaxed(machine.queue, 1));
}

SCENARIO(abandon_slot) {
  hsa_queue_add_write_index_relaxed(machine.queue, 1);
  hsa_queue_destroy(machine.queue);
}

SCENARIO(overfill_ring) {
  machine.block_queue();
  for (uint32_t packet = 0; packet <= kQueueSize; ++packet) machine.submit(Machine::barrier({}));
}

SCENARIO(destroy_busy_queue) {
  machine.block_queue();
  hsa_queue_destroy(machine.queue);
}

SCENARIO(use_destroyed_queue) {
  OK(hsa_queue_destroy(machine.queue));
  hsa_queue_add_write_index_relaxed(machine.queue, 1);
}

SCENARIO(read_upload_at_agent_scope) {
  int* input = machine.on_device();
  wait_for(machine.upload(input, machine.pinned()));
  Dispatch packet = machine.dispatch("add_one", machine.pinned(), input);
  packet.header = make_header(kDispatch, true, kAgent, kSystem);
  machine.run(packet);
}

SCENARIO(download_after_agent_release) {
  int* output = machine.on_device();
  Dispatch packet = machine.dispatch("add_one", output, machine.pinned());
  packet.header = make_header(kDispatch, true, kSystem, kAgent);
  machine.run(packet);
  wait_for(machine.download(machine.pinned(), output));
}

SCENARIO(rearm_before_consumer_looks) {
  const hsa_signal_t uploaded = machine.upload(machine.on_device(), machine.pinned());
  machine.block_queue();
  machine.submit(Machine::barrier(uploaded));
  wait_for(uploaded);
  hsa_signal_store_screlease(uploaded, 1);
}

SCENARIO(arm_after_publishing) {
  machine.block_queue();
  const Dispatch packet = machine.add_one();
  machine.publish(packet);
  hsa_signal_store_screlease(packet.completion_signal, 1);
}

SCENARIO(destroy_pending_signal) { hsa_signal_destroy(machine.block_queue()); }

SCENARIO(use_destroyed_signal) {
  const hsa_signal_t signal = new_signal();
  OK(hsa_signal_destroy(signal));
  hsa_signal_store_relaxed(signal, 0);
}

SCENARIO(count_copies_with_one_signal) {
  const hsa_signal_t both = new_signal(2);
  machine.upload(machine.on_device(), machine.pinned(), {new_signal()}, both);
  machine.upload(machine.on_device(), machine.pinned(), {}, both);
}

SCENARIO(six_dependencies) {
  machine.upload(machine.on_device(), machine.pinned(), std::vector(6, new_signal(0)));
}

SCENARIO(copy_nothing) {
  machine.upload(machine.on_device(), machine.pinned(), {}, new_signal(), 0);
}

SCENARIO(copy_onto_itself) {
  int* memory = machine.pinned();
  machine.upload(memory + 1, memory, {}, new_signal(), 2 * sizeof(int));
}

SCENARIO(free_under_copy) {
  int* memory = machine.on_device();
  machine.upload(memory, machine.pinned(), {new_signal()});
  hsa_amd_memory_pool_free(memory);
}

SCENARIO(free_under_kernel) {
  int* flag = machine.pinned();
  machine.submit(machine.dispatch("wait_for_flag", machine.pinned(), flag));
  wait_for_counter("wave_instructions", 100);
  hsa_amd_memory_pool_free(flag);
}

SCENARIO(free_twice) {
  int* memory = machine.on_device();
  OK(hsa_amd_memory_pool_free(memory));
  hsa_amd_memory_pool_free(memory);
}

SCENARIO(exhaust_memory_after_destroying_queue) {
  OK(hsa_queue_destroy(machine.new_queue()));
  const auto pool = machine.pool(machine.gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
  size_t all = 0;
  void* memory = nullptr;
  OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, &all));
  hsa_amd_memory_pool_allocate(pool, all, 0, &memory);
}

SCENARIO(unlock_under_copy) {
  machine.upload(machine.on_device(), machine.lock(pageable, sizeof pageable), {new_signal()});
  hsa_amd_memory_unlock(pageable);
}

SCENARIO(unlock_what_is_not_locked) { hsa_amd_memory_unlock(pageable); }

SCENARIO(unlock_one_of_two_sizes) {
  machine.lock(pageable, sizeof pageable);
  machine.lock(pageable, sizeof(int));
  OK(hsa_amd_memory_unlock(pageable));
}

SCENARIO(touch_device_memory) { *static_cast<volatile int*>(machine.on_device()) = 1; }

SCENARIO(ask_address_before_freeze) {
  OK(machine.load(read_code_object("gfx90a")));
  machine.add_one();
}

SCENARIO(destroy_executable_under_kernel) {
  machine.block_queue();
  machine.submit(machine.add_one());
  hsa_executable_destroy(machine.executable);
}

SCENARIO(shut_down_with_packets) {
  machine.block_queue();
  hsa_shut_down();
}

SCENARIO(shut_down_with_copies) {
  machine.upload(machine.on_device(), machine.pinned(), {new_signal()});
  hsa_shut_down();
}

SCENARIO(ring_after_shutdown) {
  const hsa_signal_t doorbell = machine.queue->doorbell_signal;
  OK(hsa_shut_down());
  hsa_signal_store_relaxed(doorbell, 0);
}

// Ends this process by the signal that ends the child, if any does.
template <typename Action>
void in_child(Action action) {
  if (fork() == 0) {
    action();
    _exit(0);
  }
  int status = 0;
  wait(&status);
  if (WIFSIGNALED(status)) raise(WTERMSIG(status));
}

SCENARIO(ring_in_child) {
  in_child([&] { machine.ring(0); });
}

SCENARIO(destroy_queue_in_child) {
  in_child([&] { hsa_queue_destroy(machine.queue); });
}

SCENARIO(create_signal_in_child) {
  in_child([] { new_signal(); });
}

SCENARIO(shut_down_in_handler) {
  const auto handler = [](hsa_signal_value_t, void*) { return hsa_shut_down() != 0; };
  OK(hsa_amd_signal_async_handler(new_signal(0), HSA_SIGNAL_CONDITION_EQ, 0, handler, nullptr));
  pause();
}

SCENARIO(wait_for_nothing) { wait_for(new_signal()); }

SCENARIO(wait_for_nothing_with_timeouts) {
  constexpr uint64_t kTicks = 250'000'000;
  const hsa_signal_t signal = new_signal();
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, kTicks,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
  }
}

SCENARIO(join_thread_that_waits_for_nothing) { std::thread(wait_for, new_signal()).join(); }

SCENARIO(forget_doorbell) {
  const Dispatch packet = machine.add_one();
  machine.publish(packet);
  wait_for(packet.completion_signal);
}

SCENARIO(skip_slot) {
  hsa_queue_add_write_index_relaxed(machine.queue, 1);
  machine.run(machine.add_one());
}

SCENARIO(depend_on_later_copy) {
  const hsa_signal_t later = new_signal();
  const hsa_signal_t first = machine.upload(machine.on_device(), machine.pinned(), {later});
  machine.upload(machine.on_device(), machine.pinned(), {}, later);
  wait_for(first);
}

// These end in a GPU memory fault.

SCENARIO(copy_pageable) { wait_for(machine.upload(machine.on_device(), pageable)); }

SCENARIO(kernel_reads_pageable) {
  machine.run(machine.dispatch("add_one", machine.pinned(), pageable));
}

SCENARIO(copy_without_access) {
  const int* memory = machine.allocate(machine.cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
  wait_for(machine.upload(machine.on_device(), memory));
}

SCENARIO(replace_access_list) {
  const int* memory = machine.pinned();
  OK(hsa_amd_agents_allow_access(1, &machine.gpus.at(1), nullptr, memory));
  wait_for(machine.upload(machine.on_device(), memory));
}

SCENARIO(copy_past_end) {
  wait_for(machine.upload(machine.on_device() + 1, machine.pinned(), {}, new_signal(), kPage));
}

SCENARIO(kernel_writes_freed) {
  int* memory = machine.on_device();
  OK(hsa_amd_memory_pool_free(memory));
  machine.run(machine.dispatch("add_one", memory, machine.pinned()));
}

SCENARIO(copy_by_host_pointer) {
  machine.lock(pageable, sizeof pageable);
  wait_for(machine.upload(machine.on_device(), pageable));
}

SCENARIO(copy_after_unlock) {
  const int* locked = machine.lock(pageable, sizeof pageable);
  OK(hsa_amd_memory_unlock(pageable));
  wait_for(machine.upload(machine.on_device(), locked));
}

SCENARIO(copy_after_unmap) {
  int* destination = machine.on_device();
  wait_for(machine.upload(destination, machine.pinned()));
  // The middle of three pages leaves a hole too small for anything that is mapped afterwards.
  void* pages =
      mmap(nullptr, 3 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void* page = static_cast<char*>(pages) + kPage;
  const int* locked = machine.lock(page, kPage);
  munmap(page, kPage);
  wait_for(machine.upload(destination, locked));
}

}  // namespace
}  // namespace baton::test
