// The memory that ROCr has asked the driver for, and which GPUs may reach it. Thread-safe, with a
// lock of its own, so that a running kernel can look up addresses without the scheduler's mutex.
//
// ROCr chooses every address itself, and maps memory for the host by calling mmap on a device
// file. One sparse in-memory file stands for all of those files: a buffer's bytes lie in it at the
// offset that equals the buffer's address, and the doorbells lie above all addresses.
#pragma once

#include <linux/kfd_ioctl.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "sim/core/address_space.h"
#include "sim/core/range_set.h"
#include "sim/core/settings.h"
#include "sim/gfx9/interpreter.h"

namespace baton::sim::kfd {

inline constexpr uint64_t kAddressLimit = uint64_t{1} << 47;
inline constexpr uint32_t kDoorbellsPerGpu = 1024;

// One allocation. A packet that has touched it keeps it alive, though it may have been freed.
struct Buffer {
  Buffer(const kfd_ioctl_alloc_memory_of_gpu_args& request, std::byte* bytes);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  bool is_device_memory() const { return (flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) != 0; }
  bool is_host_pages() const { return (flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) != 0; }
  // Host pages that the program locked, as opposed to those that ROCr allocated.
  bool is_lock() const;

  const gfx9::Region region;
  const uint32_t flags;
  const int gpu;
  uint32_t mapped_to = 0;  // device_bit of each GPU.
  bool has_run = false;    // A kernel's instructions came from it.
};

// What a GPU reaches around an address. The region is empty if it reaches nothing there.
struct Reach {
  gfx9::Region region;
  std::shared_ptr<const Buffer> buffer;  // Null for the program's pageable memory.
};

// The members that take an ioctl's arguments return 0 or an errno value.
class Buffers {
 public:
  Buffers();

  // A new descriptor of the file, and whether a descriptor is one of those.
  int open_file() const;
  bool is_file(int descriptor) const;

  // Where a doorbell lies in the file, and the GPU's view of it.
  static uint64_t doorbell_offset(int gpu, uint32_t index);
  uint64_t& doorbell(int gpu, uint32_t index) const;

  int allocate(kfd_ioctl_alloc_memory_of_gpu_args& request);
  int free(uint64_t handle);
  int set_mapped(uint64_t handle, std::span<const uint32_t> gpu_ids, bool mapped);
  int set_svm_attributes(const kfd_ioctl_svm_args& request);

  // With XNACK, a GPU reaches every page of the program's without a lock.
  std::atomic<bool> xnack = false;

  // Rises whenever instructions that were decoded earlier may have changed.
  std::atomic<uint64_t> code_generation = 0;

  Reach reach(int gpu, uint64_t address, gfx9::Access access);
  // Why a GPU cannot reach an address, as a phrase.
  std::string explain_fault(int gpu, uint64_t address) const;

  // The GPU whose memory holds the address, or kHost.
  int owner_of(uint64_t address) const;
  uint64_t free_device_bytes(int gpu) const;

 private:
  std::shared_ptr<Buffer> find(uint64_t address) const;
  RangeSet::Range gap_around(uint64_t address) const;
  bool overlaps_a_buffer(uint64_t address, uint64_t size) const;
  int check_request(const kfd_ioctl_alloc_memory_of_gpu_args& request) const;
  void count_allocation(const Buffer& buffer);

  int file_;
  uint64_t* doorbells_[kMaxDevices] = {};
  mutable std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Buffer>> buffers_;  // By address, which is also the handle.
  RangeSet svm_ranges_[kMaxDevices];
  uint64_t device_bytes_[kMaxDevices] = {};
  uint64_t pinned_bytes_ = 0;
};

Buffers& buffers();

}  // namespace baton::sim::kfd
