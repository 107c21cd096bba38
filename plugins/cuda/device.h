// One GPU: its memory, its view of the host's, and its paths to its peers.
#pragma once

#include "baton/plugin.h"
#include "plugins/cuda/context.h"

namespace baton::cuda {

// What discovery learns of a GPU, beyond DeviceInfo.
struct Gpu {
  DeviceHandle handle = 0;
  unsigned sm = 0;
  std::uint32_t warp_size = 0;
  int numa_node = -1;  // Of the nearest host memory, if the driver says.
};

// The host ranges that Device::lock holds. A registration is the whole process's, so all devices
// share one list.
struct OwnLocks {
  std::mutex mutex;
  std::vector<const void*> starts;
};

class CudaDevice final : public Device {
 public:
  static Result<std::unique_ptr<Device>> open(const Driver& driver, const Gpu& gpu,
                                              const DeviceOptions& options, v2::GpuPolicy policy,
                                              OwnLocks& locks);

  CudaDevice(const Driver& driver, const Gpu& gpu, const DeviceOptions& options,
             v2::GpuPolicy policy, OwnLocks& locks)
      : gpu_(gpu), context_(driver, gpu.handle, options.wait_limit, policy), locks_(locks) {}

  Routes routes() const override { return {.pageable = true}; }
  NativeHandles native_handles() override;
  Result<void*> allocate(MemoryKind kind, std::size_t size) override;
  void release(MemoryKind kind, void* address, std::size_t size) override;
  Result<void*> lock(void* host, std::size_t size) override;
  void unlock(void* host) override;
  void* find_pinned(const void* host, std::size_t size) override;
  Result<bool> reach(Device& owner, const void* address) override;
  Result<std::unique_ptr<Module>> load(Image image) override;
  Result<std::unique_ptr<Queue>> create_queue(QueueUse use) override;

 private:
  Result<> set_limit(int limit, std::string_view what, std::optional<std::uint64_t> bytes);
  Result<> enable_peer_if_possible(const Context& peer);
  void forget_lock(const void* host);

  const Gpu gpu_;
  Context context_;
  OwnLocks& locks_;

  std::mutex peers_mutex_;
  std::vector<const Device*> known_peers_;
};

}  // namespace baton::cuda
