// Routines that allocate, lock and look up memory.
#include <algorithm>
#include <cstdlib>

#include "common/base/no_cancellation.h"
#include "runtime/api/routine.h"
#include "runtime/mapping/table_routines.h"
#include "runtime/observe/check/check.h"

using namespace baton;
using observe::Operation;

namespace {

Result<void*> allocate(const Routine& routine, MemoryKind kind, std::size_t size,
                       int device_number) {
  TargetDevice* device = BATON_TRY(device_for_routine(device_number));
  if (size == 0) return nullptr;
  if (!device) return std::malloc(size);
  const NoCancellation guard;
  RoutineReport report(routine,
                       {Operation::Kind::allocate, &device->observed(), nullptr, nullptr, size});
  BlockCache& memory = device->context().memory(kind);
  // Programs hand these blocks to vendor libraries, which expect the vendors' alignment.
  size = std::max(size, allocation_alignment);
  auto block = memory.allocate(size);
  if (!block && block.error().kind == ErrorKind::out_of_resources) {
    wait_for_memory(device->table());
    device->context().trim();
    block = memory.allocate(size);
  }
  if (!block) return fail("{}: {}", device->description(), block.error().message);
  report.allocated(block->address);
  return block->address;
}

// Programs mix up the kinds of memory, and libomp frees on whichever device is the default by then.
Result<> release(const Routine& routine, void* address, int device_number) {
  if (!address) return {};
  const NoCancellation guard;
  TargetDevice* named = DeviceList::if_open(device_number);
  std::optional<RoutineReport> report;
  if (named)
    report.emplace(routine,
                   Operation{Operation::Kind::release, &named->observed(), nullptr, address});
  bool is_released = false;
  const auto try_device = [&](TargetDevice& device) {
    for (const auto kind : {MemoryKind::device, MemoryKind::pinned, MemoryKind::shared})
      is_released = is_released || !device.check_usable() ||
                    device.context().memory(kind).release_at(address);
  };
  if (named) {
    try_device(*named);
  } else if (!BATON_TRY(device_list().find(device_number))) {
    std::free(address);
    return {};
  }
  if (!is_released) DeviceList::for_each_open(try_device);
  if (is_released) return {};
  return fail("{} is not the start of a live allocation on device {}", address, device_number);
}

// Null if the address is not mapped.
Result<void*> mapped_pointer(const void* host, int device_number, bool is_presence_test) {
  TargetDevice* device = BATON_TRY(device_for_routine(device_number));
  if (!device || !host) return const_cast<void*>(host);
  if (void* address = find_mapped(device->table(), host)) return address;
  return device->is_unified() && !is_presence_test ? const_cast<void*>(host) : nullptr;
}

Result<TargetDevice*> offload_device(int device_number) {
  TargetDevice* device = BATON_TRY(device_for_routine(device_number));
  if (!device) return fail("device {} is the host", device_number);
  return device;
}

Result<> associate(const Routine& routine, const void* host, std::byte* storage, std::size_t size,
                   int device_number) {
  TargetDevice* device = BATON_TRY(offload_device(device_number));
  const RoutineReport report(
      routine, {Operation::Kind::associate, &device->observed(), host, storage, size});
  return associate(device->table(), host, size, storage);
}

Result<> disassociate(const Routine& routine, const void* host, int device_number) {
  TargetDevice* device = BATON_TRY(offload_device(device_number));
  const RoutineReport report(routine, {Operation::Kind::disassociate, &device->observed(), host});
  return disassociate(device->table(), host);
}

Result<bool> is_accessible(const void* host, std::size_t size, int device_number) {
  TargetDevice* device = BATON_TRY(device_for_routine(device_number));
  if (!device) return true;
  if (!host) return false;
  if (device->is_cpu()) observe::check::allow_host_range(host, size);
  const DeviceContext& context = device->context();
  return context.info().reaches_pageable_memory ||
         context.device().find_pinned(host, std::max<std::size_t>(size, 1)) == host;
}

// Host devices use memory where it is, so there is nothing to lock for them.
Result<void*> lock(void* host, std::size_t size, int device_number) {
  TargetDevice* device = BATON_TRY(device_for_routine(device_number));
  if (!host || size == 0) return fail("the range is empty");
  if (device && device->is_cpu()) observe::check::allow_host_range(host, size);
  if (!device || device->is_cpu()) return host;
  return device->context().pins().lock_for_program(device->context().device(), host, size);
}

Result<> unlock(void* host, int device_number) {
  TargetDevice* device = BATON_TRY(device_for_routine(device_number));
  if (!device || device->is_cpu()) return {};
  return device->context().pins().unlock_for_program(host);
}

}  // namespace

#define BATON_ALLOCATOR(allocate_name, release_name, kind)                                \
  BATON_EXPORT void* allocate_name(std::size_t size, int device) {                        \
    return value_or_warn<void*>(                                                          \
        __func__, allocate(BATON_THIS_ROUTINE, MemoryKind::kind, size, device), nullptr); \
  }                                                                                       \
  BATON_EXPORT void release_name(void* address, int device) {                             \
    status_or_warn(__func__, release(BATON_THIS_ROUTINE, address, device));               \
  }

BATON_ALLOCATOR(omp_target_alloc, omp_target_free, device)
BATON_ALLOCATOR(llvm_omp_target_alloc_device, llvm_omp_target_free_device, device)
BATON_ALLOCATOR(llvm_omp_target_alloc_host, llvm_omp_target_free_host, pinned)
BATON_ALLOCATOR(llvm_omp_target_alloc_shared, llvm_omp_target_free_shared, shared)

// Only a GPU's device runtime has dynamic shared memory to give.
BATON_EXPORT void* llvm_omp_target_dynamic_shared_alloc() { return nullptr; }

BATON_EXPORT int omp_target_is_present(const void* host, int device) {
  return value_or_warn<void*>(__func__, mapped_pointer(host, device, true), nullptr) != nullptr;
}

BATON_EXPORT void* omp_get_mapped_ptr(const void* host, int device) {
  return value_or_warn<void*>(__func__, mapped_pointer(host, device, false), nullptr);
}

BATON_EXPORT int omp_target_is_accessible(const void* host, std::size_t size, int device) {
  return value_or_warn(__func__, is_accessible(host, size, device), false);
}

BATON_EXPORT int omp_target_associate_ptr(const void* host, const void* storage, std::size_t size,
                                          std::size_t offset, int device) {
  if (!host || !storage) return status_or_warn(__func__, fail("a pointer is null"));
  auto* begin = byte_address(storage) + offset;
  return status_or_warn(__func__, associate(BATON_THIS_ROUTINE, host, begin, size, device));
}

BATON_EXPORT int omp_target_disassociate_ptr(const void* host, int device) {
  return status_or_warn(__func__, disassociate(BATON_THIS_ROUTINE, host, device));
}

BATON_EXPORT void* llvm_omp_target_lock_mem(void* host, std::size_t size, int device) {
  return value_or_warn<void*>(__func__, lock(host, size, device), nullptr);
}

BATON_EXPORT void llvm_omp_target_unlock_mem(void* host, int device) {
  status_or_warn(__func__, unlock(host, device));
}
