// What compiled constructs call.
#include "runtime/api/constructs.h"

#include <sched.h>

#include "common/base/report.h"
#include "runtime/construct/bare_storage.h"
#include "runtime/construct/construct_lease.h"
#include "runtime/devices/device_list.h"
#include "runtime/program/source_text.h"
#include "runtime/tasks/libomp.h"

namespace baton {
namespace {

[[gnu::cold]] TargetDevice* open_for_construct(const abi::SourceLocation* location,
                                               std::int64_t number) {
  const auto refuse = [&](const std::string& reason) {
    const std::string line = source_line(location);
    report_fatal(fmt::format("target construct{}{}: {}", line.empty() ? "" : " at ", line, reason));
  };
  if (device_list().count() == 0) {
    if (settings().offload == OffloadPolicy::mandatory && number != abi::initial_device)
      refuse(fmt::format("OMP_TARGET_OFFLOAD=mandatory, but there is no usable device: {}",
                         device_list().why_empty()));
    return nullptr;
  }
  const auto device = device_list().open(number);
  if (!device) refuse(device.error().message);
  return *device;
}

// Null if the construct is for the host.
[[gnu::always_inline]] inline TargetDevice* device_for_construct(
    const abi::SourceLocation* location, std::int64_t number) {
  if (number == abi::default_device) number = libomp::default_device();
  TargetDevice* device = DeviceList::if_open(number);
  if (!device) [[unlikely]]
    device = open_for_construct(location, number);
  if (device) {
    if (const auto current = device->wait_until_current(); !current) [[unlikely]]
      device->report_construct_failure("target construct", location, current.error());
  }
  return device;
}

// Leaves a nowait construct's batch in flight where libomp can come back for it.
[[gnu::always_inline]] inline void finish(ConstructLease& construct, bool is_nowait) {
  if (is_nowait && construct->in_flight()) {
    if (void** handle = libomp::async_handle();
        handle && !std::atomic_ref(*handle).load(std::memory_order_relaxed) &&
        construct->device().try_enter_background()) {
      Construct& parked = construct.release();
      if (parked.observer) parked.observer->parking();
      std::atomic_ref(*handle).store(&parked, std::memory_order_release);
      parked.park();
      return;
    }
  }
  construct->wait_and_retire();
}

}  // namespace

int run_plain_region(const abi::SourceLocation* location, std::int64_t device_number,
                     const void* key, const abi::KernelArguments& arguments) {
  TargetDevice* device = device_for_construct(location, device_number);
  if (!device) return -1;
  ConstructLease construct(*device);
  construct->start_region(location, key, arguments);
  finish(construct, arguments.flags & abi::kernel_flag::nowait);
  return 0;
}

void run_plain_data_construct(ConstructKind kind, bool is_nowait,
                              const abi::SourceLocation* location, std::int64_t device_number,
                              const abi::MapArrays& arrays, const void* caller) {
  TargetDevice* device = device_for_construct(location, device_number);
  if (!device) return;
  if (kind == ConstructKind::enter_data && try_map_bare_storage(*device, arrays)) return;
  if (kind == ConstructKind::exit_data && try_unmap_bare_storage(*device, arrays)) return;
  ConstructLease construct(*device);
  construct->start_data(location, kind, is_nowait, arrays, caller);
  finish(construct, is_nowait);
}

[[gnu::noinline]] int run_observed_region(const abi::SourceLocation* location,
                                          std::int64_t device_number, const void* key,
                                          const abi::KernelArguments& arguments,
                                          const void* caller) {
  if (!observe::start()) return run_plain_region(location, device_number, key, arguments);
  TargetDevice* device = device_for_construct(location, device_number);
  if (!device) return -1;
  ConstructLease construct(*device);
  const bool is_nowait = arguments.flags & abi::kernel_flag::nowait;
  const bool may_park = observe::watch(
      *construct,
      {ConstructKind::region, location, caller, arguments.maps(), is_nowait, arguments.teams[0]});
  construct->start_observed_region(location, key, arguments);
  finish(construct, may_park && is_nowait);
  return 0;
}

[[gnu::noinline]] void run_observed_data_construct(ConstructKind kind, bool is_nowait,
                                                   const abi::SourceLocation* location,
                                                   std::int64_t device_number,
                                                   const abi::MapArrays& arrays,
                                                   const void* caller) {
  if (!observe::start())
    return run_plain_data_construct(kind, is_nowait, location, device_number, arrays, caller);
  TargetDevice* device = device_for_construct(location, device_number);
  if (!device) return;
  ConstructLease construct(*device);
  const bool may_park = observe::watch(*construct, {kind, location, caller, arrays, is_nowait});
  construct->start_observed_data(location, kind, is_nowait, arrays, caller);
  finish(construct, may_park && is_nowait);
}

}  // namespace baton

using namespace baton;

// The teams and threads parameters repeat what the arguments say.
BATON_EXPORT int __tgt_target_kernel(const abi::SourceLocation* location, std::int64_t device,
                                     std::int32_t /*teams*/, std::int32_t /*threads*/,
                                     const void* key, const abi::KernelArguments* arguments) {
  return run_region(location, device, key, *arguments);
}

// Clang 19 and later append four null dependence arguments to the nowait forms; 16 does not.
#define BATON_DATA_CONSTRUCT(name, kind, is_nowait)                                      \
  BATON_EXPORT void name(const abi::SourceLocation* location, std::int64_t device,       \
                         std::int32_t count, void** bases, void** begins,                \
                         const std::int64_t* sizes, const std::uint64_t* types,          \
                         const char* const* names, const abi::Mapper* mappers) {         \
    run_data_construct(                                                                  \
        ConstructKind::kind, is_nowait, location, device,                                \
        {static_cast<std::size_t>(count), bases, begins, sizes, types, names, mappers}); \
  }

BATON_DATA_CONSTRUCT(__tgt_target_data_begin_mapper, enter_data, false)
BATON_DATA_CONSTRUCT(__tgt_target_data_end_mapper, exit_data, false)
BATON_DATA_CONSTRUCT(__tgt_target_data_update_mapper, update, false)
BATON_DATA_CONSTRUCT(__tgt_target_data_begin_nowait_mapper, enter_data, true)
BATON_DATA_CONSTRUCT(__tgt_target_data_end_nowait_mapper, exit_data, true)
BATON_DATA_CONSTRUCT(__tgt_target_data_update_nowait_mapper, update, true)

// libomp calls this in a tight loop, from any thread, until the handle is null.
BATON_EXPORT void __tgt_target_nowait_query(void** handle) {
  const std::atomic_ref slot(*handle);
  auto* construct = static_cast<Construct*>(slot.load(std::memory_order_acquire));
  if (!construct) return;
  if (!construct->poll()) {
    sched_yield();
    return;
  }
  slot.store(nullptr, std::memory_order_release);
  construct->device().leave_background();
  construct->device().return_construct(*construct);
}

BATON_EXPORT void __tgt_push_mapper_component(void* handle, void* base, void* begin,
                                              std::int64_t size, std::uint64_t type,
                                              const char* name) {
  push_mapper_component(handle, base, begin, size, type, name);
}

BATON_EXPORT std::int64_t __tgt_mapper_num_components(void* handle) {
  return mapper_component_count(handle);
}
