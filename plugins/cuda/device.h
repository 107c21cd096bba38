// One GPU: its memory, its view of the host's, and its paths to its peers.
#pragma once

#include "plugins/cuda/context.h"
#include "plugins/shared/aligned_allocations.h"
#include "plugins/shared/own_locks.h"

namespace baton::cuda {

// What discovery learns of a GPU, beyond DeviceInfo.
struct Gpu {
  DeviceHandle handle = 0;
  unsigned sm = 0;
  std::uint32_t warp_size = 0;
  int numa_node = -1;  // Of the nearest host memory, if the driver says.
};

class CudaDevice final : public v2::Device {
 public:
  static Result<std::unique_ptr<v2::Device>> open(const Driver& driver, const Gpu& gpu,
                                                  const DeviceOptions& options,
                                                  v2::GpuPolicy policy, OwnLocks& locks);

  CudaDevice(const Driver& driver, const Gpu& gpu, const DeviceOptions& options,
             v2::GpuPolicy policy, OwnLocks& locks)
      : gpu_(gpu), context_(driver, gpu.handle, options.wait_limit, policy), locks_(locks) {}

  Routes routes() const override { return {.pageable = true}; }
  NativeHandles native_handles() override;
  Result<void*> allocate(MemoryKind kind, std::size_t size, std::size_t alignment) override;
  void release(MemoryKind kind, void* address, std::size_t size) override;
  Result<void*> lock(void* host, std::size_t size) override;
  void unlock(void* host) override;
  void* find_pinned(const void* host, std::size_t size) override;
  Result<bool> reach(v2::Device& owner, const void* address) override;
  Result<std::unique_ptr<Module>> load(Image image) override;
  Result<std::unique_ptr<v2::Queue>> create_queue(QueueUse use) override;
  v2::KernelResources resources(const Kernel& kernel) override;

 private:
  Result<> set_limit(int limit, std::string_view what, std::optional<std::uint64_t> bytes);
  Result<> enable_peer_if_possible(const Context& peer);
  Result<void*> allocate_from_driver(MemoryKind kind, std::size_t size);

  const Gpu gpu_;
  Context context_;
  OwnLocks& locks_;
  AlignedAllocations aligned_{allocation_alignment};

  std::mutex peers_mutex_;
  std::vector<const v2::Device*> known_peers_;
};

}  // namespace baton::cuda
