// What a plugin implements, in version 2 of the interface. Plugins know no OpenMP: they move bytes
// and launch kernels. The types that this version leaves as they were come from baton/plugin.h.
//
// Any thread may call any method at any time, except that a Queue has one user at a time. Queues
// and modules are destroyed before their device, and devices before their plugin; at process exit
// nothing need be destroyed. Once the driver has shut down, releases do nothing and other calls
// fail with driver_gone. The runtime calls no GPU plugin in a child that was forked after that
// plugin was created.
#pragma once

#include "baton/plugin.h"
#include "baton/v2/batch.h"

namespace baton::v2 {

// What the runtime must know of a device's kind. Like DeviceInfo, it is known without opening it.
struct DeviceProperties {
  // Kernels are functions of this process. They have no grid and no device runtime to set up, and
  // the device still works in a forked child.
  bool runs_host_code = false;

  // How many batches a queue takes before Queue::submit waits for the oldest.
  std::uint32_t batches_in_flight = 1;

  // All queues share the copy engines, which work in order. So an engine copy that waits for a
  // kernel, of its own batch or of an earlier one, holds up the engine copies of other queues.
  bool waiting_copy_blocks_engine = false;

  // The shape of a launch that leaves it open. With 0 groups, it goes by the compute units.
  std::uint32_t default_group_size = 256;
  std::uint32_t default_groups = 0;

  // If not 0, this bounds groups times group size along x, in place of DeviceInfo::max_groups.
  std::uint64_t max_grid_threads = 0;

  // The driver has no heap for the device's malloc, so the runtime sets a block aside.
  bool needs_heap_block = false;

  // Where kernels reach pageable memory, they do so fast enough for maps to use it in place.
  bool suits_zero_copy = false;

  // What a user can try if DeviceInfo::reaches_pageable_memory is false. May be empty.
  std::string pageable_memory_advice;
};

// The user's answers to questions that only hardware can settle. A plugin may ignore them.
struct GpuPolicy {
  // Spinning notices the end of a wait soonest. Sleeping leaves the core to other threads and
  // ranks, and pays for an interrupt and a wake-up.
  bool waits_sleep = false;

  // Where the driver allows, even a spinning wait sleeps after this long.
  std::chrono::microseconds spin_time = std::chrono::seconds(2);

  // Kernel arguments in device memory spare each kernel a read over the host link, and cost the
  // host one for each batch.
  bool arguments_on_device = false;
};

// What a kernel takes of the device, for the profile. Absent where the plugin cannot tell.
struct KernelResources {
  std::optional<std::uint32_t> registers;         // For each thread.
  std::optional<std::uint32_t> scalar_registers;  // For each wave.
  std::optional<std::uint32_t> scratch_bytes;     // For each thread.
  std::optional<std::uint32_t> shared_bytes;      // For each group, without a launch's own.
};

// Runs batches in the order of their submission: each starts when the one before it has completed,
// and sees its writes. A completed batch's writes are visible to the host and to every queue.
//
// Queues are cheap, and many may share a hardware queue. Once a queue has carried batches of some
// shape, and as many of them at a time, it carries more without allocating anything. Destroying a
// queue waits for its batches.
class Queue {
 public:
  virtual ~Queue() = default;

  // Returns without waiting for the device, except that
  //  - with DeviceProperties::batches_in_flight still running, it first waits for the oldest;
  //  - the driver may block on a Route::pageable copy, or when a hardware queue is full;
  //  - with DeviceInfo::runs_in_submit, the batch has completed when this returns.
  // After a failure of any other kind than out_of_resources, part of the batch may have run.
  virtual Result<Ticket> submit(const Batch& batch) = 0;

  // Whether the batch, and so every earlier one, has completed. Never blocks.
  virtual Result<bool> poll(Ticket ticket) = 0;

  // Returns when the batch and every earlier one have completed, at the cost of one blocking driver
  // call at most, or when it has become clear that they never will.
  virtual Result<> wait(Ticket ticket) = 0;

  // For a batch with marks_uploads: returns when its uploads and fills are visible to every queue
  // and copy engine of the device, without waiting for its launch. Any thread may call this at any
  // time, while the queue's user is at work, and however long ago the batch completed.
  virtual Result<> wait_for_uploads(Ticket ticket) = 0;

  // For a batch with records_times, once `poll` or `wait` has shown it to be complete. The times
  // are kept until batches_in_flight further batches have been submitted. Any other ticket gives
  // no intervals.
  virtual BatchTimes times(Ticket ticket) = 0;

  // The vendor's handle (hsa_queue_t*, CUstream) of a QueueUse::interop queue. An empty batch on
  // such a queue completes after all that others have put there.
  virtual void* native_handle() = 0;

  // Submits a batch and waits for it.
  Result<> submit_and_wait(const Batch& batch) { return wait(BATON_TRY(submit(batch))); }
};

class Device {
 public:
  virtual ~Device() = default;

  virtual Routes routes() const = 0;
  virtual NativeHandles native_handles() = 0;

  // Straight from the driver: the runtime does the caching. The size is never 0. The alignment is a
  // power of two, and at least allocation_alignment.
  virtual Result<void*> allocate(MemoryKind kind, std::size_t size, std::size_t alignment) = 0;
  virtual void release(MemoryKind kind, void* address, std::size_t size) = 0;

  // Page-locks host memory and returns the device's view of it. Failure is ordinary, and leaves
  // the device usable. Ranges that are locked at one time never overlap, but may share a page.
  virtual Result<void*> lock(void* host, std::size_t size) = 0;
  virtual void unlock(void* host) = 0;

  // The device's view of a range that someone else has pinned whole for this device, or null.
  virtual void* find_pinned(const void* host, std::size_t size) = 0;

  // Lets this device copy from the allocation around `address` on another device of the same
  // plugin. False if the hardware has no such path.
  virtual Result<bool> reach(Device& owner, const void* address) = 0;

  virtual Result<std::unique_ptr<Module>> load(Image image) = 0;
  virtual Result<std::unique_ptr<Queue>> create_queue(QueueUse use) = 0;

  // For a kernel of one of this device's modules. It may call the driver.
  virtual KernelResources resources(const Kernel& /*kernel*/) { return {}; }
};

// Creating a plugin makes no driver call.
class Plugin {
 public:
  virtual ~Plugin() = default;

  // Whether the image is of this plugin's kind, whatever its architecture. Makes no driver call.
  virtual bool recognizes(Image image) const = 0;

  // Starts the driver. Called once, before the methods below. With no device it fails, saying why.
  virtual Result<std::vector<DeviceInfo>> discover() = 0;

  virtual DeviceProperties properties(std::size_t device) const = 0;

  // Whether a recognized image runs on that device. The error says what the image was built for.
  virtual Result<> check_image(std::size_t device, Image image) const = 0;

  // Called at most once for each device, and only for those that the program uses.
  virtual Result<std::unique_ptr<Device>> open(std::size_t device,
                                               const DeviceOptions& options) = 0;
};

}  // namespace baton::v2

// The one symbol that a plugin library exports. The caller owns the result.
extern "C" [[gnu::visibility("default")]] baton::v2::Plugin* baton_create_plugin_v2(
    const baton::v2::GpuPolicy* policy);
