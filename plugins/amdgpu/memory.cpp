#include "plugins/amdgpu/memory.h"

#include <algorithm>
#include <array>

namespace baton::amdgpu {
namespace {

std::uintptr_t as_number(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

// The driver returns an access list through an allocator of ours. This one stays off the heap,
// and keeps only a pointer in thread-local storage: dlopen has little of that to give the runtime.
constexpr std::size_t max_listed_agents = 256;
thread_local hsa_agent_t* list_to_lend;

void* lend_agent_list(std::size_t bytes) {
  return bytes <= max_listed_agents * sizeof(hsa_agent_t) ? list_to_lend : nullptr;
}

struct Allocation {
  hsa_amd_pointer_info_t info{.size = sizeof(hsa_amd_pointer_info_t)};
  std::uint32_t agent_count = 0;
  hsa_agent_t* agents = nullptr;
  std::array<hsa_agent_t, max_listed_agents + 1> listed_agents;

  hsa_status_t look_up(const Driver& driver, const void* address) {
    list_to_lend = listed_agents.data();
    return driver.hsa_amd_pointer_info(address, &info, lend_agent_list, &agent_count, &agents);
  }

  bool admits(hsa_agent_t agent) const {
    return std::any_of(agents, agents + agent_count,
                       [&](hsa_agent_t listed) { return listed.handle == agent.handle; });
  }
};

// Older drivers lock their own allocations too: that takes the memory from every other GPU, and
// unlocking takes it from all. They unlock by address alone, and find nothing if two sizes share
// one.
Result<> check_lockable(const Driver& driver, void* host, std::size_t size) {
  hsa_amd_pointer_info_t info{.size = sizeof info};
  BATON_TRY(BATON_HSA_CALL(driver, hsa_amd_pointer_info, host, &info, nullptr, nullptr, nullptr));
  if (info.type == HSA_EXT_POINTER_TYPE_UNKNOWN) return {};
  if (info.type != HSA_EXT_POINTER_TYPE_LOCKED)
    return fail("{} is the driver's own memory, which cannot be locked", host);
  if (info.hostBaseAddress == host && info.sizeInBytes != size)
    return fail("{} is locked already, with another size", host);
  return {};
}

}  // namespace

Result<void*> allocate_from_pool(const Driver& driver, hsa_amd_memory_pool_t pool, std::size_t size,
                                 std::span<const hsa_agent_t> users, std::uint32_t flags) {
  void* address = nullptr;
  auto status = driver.hsa_amd_memory_pool_allocate(pool, size, flags, &address);
  if (status == HSA_STATUS_ERROR_INVALID_ARGUMENT && flags != 0)
    status = driver.hsa_amd_memory_pool_allocate(pool, size, 0, &address);
  if (status == HSA_STATUS_ERROR_INVALID_ALLOCATION)  // More than the pool could ever give.
    return fail(ErrorKind::out_of_resources, "hsa_amd_memory_pool_allocate failed with {}",
                driver.describe(status));
  BATON_TRY(driver.check(status, "hsa_amd_memory_pool_allocate"));
  if (users.empty()) return address;

  auto granted = BATON_HSA_CALL(driver, hsa_amd_agents_allow_access, users.size(), users.data(),
                                nullptr, address);
  if (granted) return address;
  driver.hsa_amd_memory_pool_free(address);
  return Failure(std::move(granted.error()));
}

Result<void*> MemoryAccess::lock(const Gpu& gpu, void* host, std::size_t size) {
  BATON_TRY(check_lockable(gpu.driver, host, size));
  // Another thread's lock may not have reached the driver yet.
  if (!own_locks_.add(host, size))
    return fail("{} is locked for another device, with another size", host);
  hsa_agent_t agent = gpu.agent.handle;
  void* view = nullptr;
  auto locked = BATON_HSA_CALL(gpu.driver, hsa_amd_memory_lock, host, size, &agent, 1, &view);
  if (locked) return view;
  own_locks_.remove(host);
  return Failure(std::move(locked.error()));
}

void MemoryAccess::unlock(const Gpu& gpu, void* host) {
  if (gpu.is_usable()) gpu.driver.hsa_amd_memory_unlock(host);
  own_locks_.remove(host);
}

void* MemoryAccess::find_pinned(const Gpu& gpu, const void* host, std::size_t size) {
  return own_locks_.find_foreign([&]() -> OwnLocks::Pinned {
    Allocation found;
    if (found.look_up(gpu.driver, host) != HSA_STATUS_SUCCESS) return {};
    const auto& info = found.info;
    const bool is_locked = info.type == HSA_EXT_POINTER_TYPE_LOCKED;
    if (!is_locked && info.type != HSA_EXT_POINTER_TYPE_HSA) return {};

    const auto base = as_number(info.hostBaseAddress);
    const auto offset = as_number(host) - base;
    if (offset > info.sizeInBytes || size > info.sizeInBytes - offset) return {};
    if (!found.admits(gpu.agent.handle)) return {};
    return {static_cast<std::byte*>(info.agentBaseAddress) + offset, base,
            is_locked ? info.sizeInBytes : 0};
  });
}

Result<bool> MemoryAccess::grant(const Gpu& gpu, const void* address) {
  Allocation found;
  if (found.look_up(gpu.driver, address) == HSA_STATUS_SUCCESS && found.admits(gpu.agent.handle))
    return true;
  const std::lock_guard guard(grant_mutex_);
  BATON_TRY(gpu.driver.check(found.look_up(gpu.driver, address), "hsa_amd_pointer_info"));
  if (found.info.type == HSA_EXT_POINTER_TYPE_UNKNOWN) return false;
  if (found.admits(gpu.agent.handle)) return true;
  if (found.info.type != HSA_EXT_POINTER_TYPE_HSA) return false;
  found.listed_agents[found.agent_count] = gpu.agent.handle;
  return gpu.driver.hsa_amd_agents_allow_access(found.agent_count + 1, found.listed_agents.data(),
                                                nullptr,
                                                found.info.agentBaseAddress) == HSA_STATUS_SUCCESS;
}

}  // namespace baton::amdgpu
