// What a plugin implements. Plugins know no OpenMP: they move bytes and launch kernels.
//
// Any thread may call any method at any time, except that a Queue has one user at a time. A method
// that can block on the device has "wait" in its name. Queues and modules are destroyed before
// their device, and devices before their plugin; at process exit nothing need be destroyed.
// Once the driver has shut down, releases do nothing and other calls fail with driver_gone.
// The runtime calls no GPU plugin in a child that was forked after that plugin was created.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "baton/batch.h"
#include "baton/result.h"

namespace baton {

// Device code: an ELF file, a CUDA fat binary, or PTX. It may be damaged and need not be aligned.
// The bytes live only during the call that takes them.
using Image = std::span<const std::byte>;

enum class Vendor : std::uint8_t { cpu, amd, nvidia, other };

// What is known of a device without initialising it.
struct DeviceInfo {
  Vendor vendor = Vendor::other;
  std::string name;
  std::string architecture;  // "gfx90a:sramecc+:xnack-", "sm_90" or "x86_64".
  std::string uid;           // The same in every process on this machine.
  std::string pci_address;   // "0000:c1:00.0", or empty.
  std::string driver;        // Name and version.
  std::uint64_t memory_bytes = 0;
  std::uint64_t clock_hz = 0;  // Of the counter that device code reads for wall time.
  std::uint32_t compute_units = 1;
  std::uint32_t waves_per_compute_unit = 1;
  std::uint32_t wave_size = 1;
  std::uint32_t max_group_size = 1;
  std::uint32_t max_groups = 1;  // Along x.
  std::uint32_t max_shared_bytes = 0;
  bool reaches_pageable_memory = false;  // Kernels may use any host address.
  bool is_apu = false;                   // Host and device share their physical memory.
  bool runs_in_submit = false;  // Batches run on the caller, and all copies are Route::pageable.
};

struct DeviceOptions {
  std::optional<std::uint64_t> stack_bytes;  // Per thread, for kernels with a dynamic stack.
  std::optional<std::uint64_t> heap_bytes;   // For drivers that provide the device's malloc.
  std::uint32_t hardware_queues = 4;
  std::uint32_t queue_packets = 512;
  bool copy_kernels = true;            // Whether Route::kernel is wanted.
  std::chrono::seconds wait_limit{0};  // A longer wait fails and says what is pending; 0: no limit.
};

// The routes that a device offers besides Route::engine and Route::device.
struct Routes {
  bool kernel = false;
  bool pageable = false;
};

enum class MemoryKind : std::uint8_t {
  device,
  pinned,  // Host memory near the device, which reaches it at the same address.
  shared,  // Like pinned, but the driver may migrate it.
};

// Every allocation is aligned to this.
inline constexpr std::size_t allocation_alignment = 256;

struct KernelInfo {
  std::uint32_t max_group_size = 1;
  std::uint32_t wave_size = 1;
};

// Owned by its module.
class Kernel {
 public:
  KernelInfo info;
};

struct Global {
  void* address = nullptr;
  std::size_t size = 0;
};

// An image loaded on one device, with its own globals. Destroying it unloads it.
class Module {
 public:
  virtual ~Module() = default;

  // Null if the image has no such kernel. Resolves all that a launch needs, so keep the result.
  virtual Result<const Kernel*> find_kernel(const std::string& name) = 0;
  virtual Result<std::optional<Global>> find_global(const std::string& name) = 0;

  // On a device that runs host code: sends the image's calls of an imported function elsewhere.
  virtual Result<> redirect_import(const std::string& /*name*/, void* /*function*/) { return {}; }

  // Run the image's global constructors or destructors, if it has any. Each is called at most once.
  virtual Result<> wait_for_constructors() = 0;
  virtual Result<> wait_for_destructors() = 0;
};

// Carries one batch at a time. Queues are cheap, and many may share a hardware queue. Once it has
// carried a batch of some shape, a queue carries another like it without allocating anything.
class Queue {
 public:
  virtual ~Queue() = default;

  // Starts a batch; the previous one must have completed. After a failure of any other kind than
  // out_of_resources, part of the batch may have started.
  virtual Result<> submit(const Batch& batch) = 0;

  // Whether the batch has completed. Never blocks.
  virtual Result<bool> poll() = 0;

  // Returns when the batch has completed, at the cost of one blocking driver call, or when it has
  // become clear that it never will. A completed batch's writes are visible to every queue.
  virtual Result<> wait() = 0;

  // The vendor's handle (hsa_queue_t*, CUstream) of a QueueUse::interop queue. An empty batch on
  // such a queue completes after all that others have put there.
  virtual void* native_handle() = 0;
};

enum class QueueUse : std::uint8_t { batches, interop };

struct NativeHandles {
  void* device = nullptr;  // hsa_agent_t or CUdevice, by value.
  void* context = nullptr;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual Routes routes() const = 0;
  virtual NativeHandles native_handles() = 0;

  // Straight from the driver: the runtime does the caching. The size is never 0.
  virtual Result<void*> allocate(MemoryKind kind, std::size_t size) = 0;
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
};

// Creating a plugin makes no driver call.
class Plugin {
 public:
  virtual ~Plugin() = default;

  // Whether the image is of this plugin's kind, whatever its architecture. Makes no driver call.
  virtual bool recognizes(Image image) const = 0;

  // Starts the driver. Called once, before the methods below. With no device it fails, saying why.
  virtual Result<std::vector<DeviceInfo>> discover() = 0;

  // Whether a recognized image runs on that device. The error says what the image was built for.
  virtual Result<> check_image(std::size_t device, Image image) const = 0;

  // Called at most once for each device, and only for those that the program uses.
  virtual Result<std::unique_ptr<Device>> open(std::size_t device,
                                               const DeviceOptions& options) = 0;
};

}  // namespace baton

// The one symbol that a plugin library exports. The caller owns the result. The number in its name
// is the version of these headers' layout: a later layout gets a new name beside this one.
extern "C" [[gnu::visibility("default")]] baton::Plugin* baton_create_plugin_v1();
