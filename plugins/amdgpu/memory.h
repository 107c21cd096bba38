// Pool memory, access lists and page locks.
#pragma once

#include <mutex>
#include <span>

#include "plugins/amdgpu/gpu.h"
#include "plugins/shared/own_locks.h"

namespace baton::amdgpu {

// `users` are the GPUs that need a grant: every one that uses host memory, and peers.
Result<void*> allocate_from_pool(const Driver& driver, hsa_amd_memory_pool_t pool, std::size_t size,
                                 std::span<const hsa_agent_t> users, std::uint32_t flags = 0);

// HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG. The command processors of some new GPUs fetch kernel
// arguments only from such memory. Drivers that refuse the flag make all memory executable.
inline constexpr std::uint32_t executable_memory = 1 << 2;

// The driver keeps locks and access lists for the whole process, so all devices share one of these.
class MemoryAccess {
 public:
  Result<void*> lock(const Gpu& gpu, void* host, std::size_t size);
  void unlock(const Gpu& gpu, void* host);
  void* find_pinned(const Gpu& gpu, const void* host, std::size_t size);

  // Adds the GPU to the access list of the allocation around the address, if the driver lets it.
  Result<bool> grant(const Gpu& gpu, const void* address);

 private:
  OwnLocks own_locks_;
  std::mutex grant_mutex_;  // A grant replaces the list that it has just read.
};

}  // namespace baton::amdgpu
