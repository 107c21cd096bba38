// Allocating, locking and copying memory.
#include <algorithm>

#include "sim/core/choices.h"
#include "sim/core/counters.h"
#include "sim/core/failures.h"
#include "sim/core/report.h"
#include "sim/hsa/api_call.h"
#include "sim/hsa/gpu.h"
#include "sim/hsa/host_mappings.h"
#include "sim/hsa/topology.h"

using namespace baton::sim;
using namespace baton::sim::hsa;

namespace {

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
void* pointer_to(uint64_t address) { return reinterpret_cast<void*>(address); }

// Null unless the pointer is one that hsa_amd_memory_pool_allocate gave.
std::shared_ptr<Block> find_allocation(const void* pointer) {
  auto block = address_space().find(address_of(pointer));
  const bool is_allocation = block && block->address == address_of(pointer) &&
                             block->kind != MemoryKind::Locked && block->tag != kCodeTag;
  return is_allocation ? block : nullptr;
}

std::optional<uint32_t> device_bits(std::span<const hsa_agent_t> agents) {
  uint32_t bits = 0;
  for (const hsa_agent_t handle : agents) {
    const Agent* agent = find_agent(handle);
    if (agent == nullptr) return std::nullopt;
    bits |= device_bit(agent->device);
  }
  return bits;
}

std::vector<std::shared_ptr<Block>> locks_starting_at(const void* host) {
  auto locks = address_space().find_locks(address_of(host));
  std::erase_if(locks,
                [&](const auto& lock) { return lock->requested_address != address_of(host); });
  return locks;
}

bool refuses_to_lock(const void* host, size_t size) {
  if (is_exhausted(Failure::Locks)) return true;
  if (!topology().locks_by_userptr ||
      !seed_has("only the program's writable pages can be locked")) {
    return false;
  }
  return address_space().find(address_of(host)) ||
         !find_host_mapping(address_of(host), /*writable=*/true).contains(address_of(host), size);
}

// A lock's tag counts the further calls that it stands for.
std::shared_ptr<Block> take_lock(const void* host, size_t size, uint32_t devices) {
  if (refuses_to_lock(host, size)) return nullptr;
  const auto owned = address_space().find(address_of(host));
  if (owned && owned->kind == MemoryKind::Device) return nullptr;
  for (const auto& lock : locks_starting_at(host)) {
    if (lock->requested_size != size) continue;
    ++lock->tag;
    lock->accessible_to |= devices;
    return lock;
  }
  return address_space().lock(host, size, devices, /*aliased=*/topology().locks_by_userptr);
}

// The pinned allocation that a lock or an unlock mistakes for locked pages: one that starts in the
// pointer's page.
std::shared_ptr<Block> allocation_in_page_of(const void* host) {
  const auto block = find_allocation(pointer_to(address_of(host) & -kPageSize));
  return block && block->kind == MemoryKind::Pinned ? block : nullptr;
}

hsa_status_t lock_pages(void* host, size_t size, const hsa_agent_t* agents, int agent_count,
                        void** agent_pointer) {
  if (host == nullptr || size == 0 || agent_pointer == nullptr || agent_count < 0 ||
      (agents == nullptr) != (agent_count == 0)) {
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
  *agent_pointer = nullptr;
  const auto named = device_bits({agents, static_cast<size_t>(agent_count)});
  if (!named) return HSA_STATUS_ERROR_INVALID_AGENT;
  const uint32_t devices = agent_count == 0 ? UINT32_MAX : *named;
  if (const auto block = allocation_in_page_of(host)) {
    count(topology().is_old_release ? Counter::locks : Counter::refused_locks);
    if (!topology().is_old_release) return HSA_STATUS_ERROR;
    block->accessible_to = devices;
    *agent_pointer = host;
    return HSA_STATUS_SUCCESS;
  }
  const auto lock = take_lock(host, size, devices);
  count(lock ? Counter::locks : Counter::refused_locks);
  if (!lock) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  *agent_pointer = pointer_to(lock->address + address_of(host) % kPageSize);
  return HSA_STATUS_SUCCESS;
}

uint64_t recorded_size(const Block& block) {
  const bool is_rounded = block.kind != MemoryKind::Locked && topology().is_old_release;
  return is_rounded ? block.size : block.requested_size;
}

// The block that pointer_info reports: of several locks, the one that starts last. Nothing records
// a lock made by SVM.
std::shared_ptr<Block> find_recorded(uint64_t address) {
  auto block = address_space().find(address);
  if (block && block->kind != MemoryKind::Locked) {
    return address - block->address < recorded_size(*block) ? block : nullptr;
  }
  if (!topology().locks_by_userptr) return nullptr;
  if (block) return block;
  const auto locks = address_space().find_locks(address);
  return locks.empty() ? nullptr : *std::ranges::max_element(locks, {}, &Block::requested_address);
}

void list_accessors(const Block& block, void* (*allocate)(size_t), uint32_t& length,
                    hsa_agent_t*& list) {
  std::vector<hsa_agent_t> agents;
  for (int device = 0; device < topology().gpu_count(); ++device) {
    if ((block.accessible_to & device_bit(device)) != 0) agents.push_back(agent_handle(device));
  }
  length = agents.size();
  list = static_cast<hsa_agent_t*>(allocate(agents.size() * sizeof(hsa_agent_t)));
  if (list != nullptr) std::ranges::copy(agents, list);
}

// One end of a blocking copy or fill, which may also be any memory of the program's.
struct Reached {
  std::shared_ptr<Block> block;
  std::byte* bytes;

  Reached(const void* pointer, size_t size) : block(address_space().find(address_of(pointer))) {
    const uint64_t address = address_of(pointer);
    if (block && block->kind == MemoryKind::Locked && !topology().locks_by_userptr) block = nullptr;
    bytes = block ? block->bytes_at(address) : static_cast<std::byte*>(pointer_to(address));
    if (block && !block->contains(address, size)) bytes = nullptr;
  }
  bool is_on_device() const { return block && block->owner != kHost; }
};

void count_hidden_wait() {
  scheduler().wait({.is_over = [] { return true; }, .hidden = true});
}

}  // namespace

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t handle, size_t size, uint32_t flags,
                                          void** ptr) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  const Pool* pool = find_pool(handle);
  if (pool == nullptr) return static_cast<hsa_status_t>(HSA_STATUS_ERROR_INVALID_MEMORY_POOL);
  if (size == 0 || ptr == nullptr || (flags != 0 && topology().is_old_release)) {
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
  const bool is_on_gpu = pool->owner != kHost;
  if (pool->segment != HSA_AMD_SEGMENT_GLOBAL ||
      (is_on_gpu && size > settings().device_memory_bytes)) {
    return HSA_STATUS_ERROR_INVALID_ALLOCATION;
  }
  if (is_on_gpu && use_gpu(pool->owner).is_lost()) return HSA_STATUS_ERROR;
  const auto kind = is_on_gpu && !topology().is_apu ? MemoryKind::Device : MemoryKind::Pinned;
  const auto block =
      is_exhausted(Failure::Memory)
          ? nullptr
          : address_space().allocate(kind, pool->owner, size, static_cast<int>(pool->flags));
  if (!block && is_on_gpu) use_gpu(pool->owner).reclaim_scratch();
  if (!block) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  count(Counter::allocations);
  *ptr = pointer_to(block->address);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_free(void* ptr) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (ptr == nullptr) return HSA_STATUS_SUCCESS;
  const auto block = find_allocation(ptr);
  if (!block) violation("invalid-free", "{} is not the start of a live allocation", ptr);
  address_space().release(block);
  count(Counter::frees);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t num_agents, const hsa_agent_t* agents,
                                         const uint32_t* flags, const void* ptr) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (num_agents == 0 || agents == nullptr || flags != nullptr || ptr == nullptr) {
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
  const auto devices = device_bits({agents, num_agents});
  if (!devices) return HSA_STATUS_ERROR_INVALID_AGENT;
  const auto block = find_allocation(ptr);
  if (!block) return HSA_STATUS_ERROR;
  block->accessible_to = *devices | device_bit(block->owner);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_lock(void* host_ptr, size_t size, hsa_agent_t* agents, int num_agent,
                                 void** agent_ptr) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  return lock_pages(host_ptr, size, agents, num_agent, agent_ptr);
}

hsa_status_t hsa_amd_memory_lock_to_pool(void* host_ptr, size_t size, hsa_agent_t* agents,
                                         int num_agent, hsa_amd_memory_pool_t handle,
                                         uint32_t /*flags*/, void** agent_ptr) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  const Pool* pool = find_pool(handle);
  if (pool == nullptr || pool->owner != kHost) {
    return static_cast<hsa_status_t>(HSA_STATUS_ERROR_INVALID_MEMORY_POOL);
  }
  return lock_pages(host_ptr, size, agents, num_agent, agent_ptr);
}

hsa_status_t hsa_amd_memory_unlock(void* host_ptr) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (const auto block = allocation_in_page_of(host_ptr); block && topology().is_old_release) {
    block->accessible_to = 0;
    count(Counter::unlocks);
    return HSA_STATUS_SUCCESS;
  }
  const auto locks = locks_starting_at(host_ptr);
  if (locks.empty()) {
    violation("invalid-unlock", "no lock starts at {}; unlock takes the host pointer", host_ptr);
  }
  if (locks.size() > 1 && topology().locks_by_userptr) {
    violation("ambiguous-unlock", "{} is locked with two sizes, so the driver finds neither",
              host_ptr);
  }
  // The call does not say which SVM lock is meant, so keep the most that could still be needed.
  const auto shortest = *std::ranges::min_element(locks, {}, &Block::requested_size);
  for (const auto& lock : locks) lock->accessible_to |= shortest->accessible_to;
  if (shortest->tag-- == 0) address_space().release(shortest);
  count(Counter::unlocks);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_pointer_info(const void* ptr, hsa_amd_pointer_info_t* info,
                                  void* (*alloc)(size_t), uint32_t* num_agents_accessible,
                                  hsa_agent_t** accessible) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (ptr == nullptr || info == nullptr || info->size == 0)
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  hsa_amd_pointer_info_t result{std::min<uint32_t>(info->size, sizeof result)};
  if (const auto block = find_recorded(address_of(ptr))) {
    const bool is_lock = block->kind == MemoryKind::Locked;
    result.type = is_lock ? HSA_EXT_POINTER_TYPE_LOCKED : HSA_EXT_POINTER_TYPE_HSA;
    result.agentBaseAddress = pointer_to(block->address + block->requested_address % kPageSize);
    // Also for device memory, whether or not the host can reach it.
    result.hostBaseAddress = pointer_to(block->requested_address);
    result.sizeInBytes = recorded_size(*block);
    result.agentOwner = agent_handle(block->owner);
    result.global_flags = is_lock || block->tag == kCodeTag
                              ? int{HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED}
                              : block->tag;
    if (alloc != nullptr && num_agents_accessible != nullptr && accessible != nullptr) {
      list_accessors(*block, alloc, *num_agents_accessible, *accessible);
    }
  }
  std::memcpy(info, &result, result.size);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_async_copy(void* dst, hsa_agent_t dst_agent, const void* src,
                                       hsa_agent_t src_agent, size_t size, uint32_t num_dep_signals,
                                       const hsa_signal_t* dep_signals,
                                       hsa_signal_t completion_signal) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (dst == nullptr || src == nullptr || (num_dep_signals == 0) != (dep_signals == nullptr)) {
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
  const Agent* source = find_agent(src_agent);
  const Agent* destination = find_agent(dst_agent);
  if (source == nullptr || destination == nullptr) return HSA_STATUS_ERROR_INVALID_AGENT;
  const CopyRequest request{
      address_of(dst), address_of(src), size, {dep_signals, num_dep_signals}, completion_signal};
  const auto is_null = [](hsa_signal_t signal) { return signal.handle == 0; };
  if (is_null(completion_signal) || std::ranges::any_of(request.dependencies, is_null)) {
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
  const int copier = source->device != kHost ? source->device : destination->device;
  if (copier == kHost) {
    cpu_copy_engine().submit(request);
    return HSA_STATUS_SUCCESS;
  }
  Gpu& gpu = use_gpu(copier);
  if (gpu.is_lost()) return HSA_STATUS_ERROR;
  if (destination->device != kHost && destination->device != copier) count(Counter::peer_copies);
  gpu.engine_for(source->device, destination->device, size).submit(request);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_memory_copy(void* dst, const void* src, size_t size) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  const Reached destination(dst, size);
  const Reached source(src, size);
  if (destination.bytes == nullptr || source.bytes == nullptr) {
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
  if (size == 0) return HSA_STATUS_SUCCESS;
  if (destination.is_on_device() || source.is_on_device()) {
    const int device = (source.is_on_device() ? source : destination).block->owner;
    trace("copy device={} engine=blocking bytes={} deps=0 signal=0", device, size);
    count(Counter::engine_copies);
    count(Counter::bytes_copied, size);
    count_hidden_wait();
  }
  note_copy(destination.block.get(), address_of(dst), source.block.get(), address_of(src), size);
  std::memmove(destination.bytes, source.bytes, size);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_fill(void* ptr, uint32_t value, size_t count) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (ptr == nullptr || address_of(ptr) % sizeof value != 0)
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const Reached destination(ptr, count * sizeof value);
  if (!destination.block || destination.bytes == nullptr)
    return HSA_STATUS_ERROR_INVALID_ALLOCATION;
  if (destination.is_on_device()) count_hidden_wait();
  std::fill_n(reinterpret_cast<uint32_t*>(destination.bytes), count, value);
  return HSA_STATUS_SUCCESS;
}
