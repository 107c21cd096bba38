#include "runtime/construct/run.h"

#include <sched.h>

#include "common/base/no_cancellation.h"
#include "common/base/report.h"
#include "runtime/construct/construct_lease.h"
#include "runtime/devices/device_list.h"
#include "runtime/program/libomp.h"
#include "runtime/program/source_text.h"

namespace baton {
namespace {

[[gnu::cold]] TargetDevice* open_for_construct(const abi::SourceLocation* location,
                                               std::int64_t number) {
  const auto refuse = [&](const std::string& reason) {
    const std::string line = source_line(location);
    report_fatal(fmt::format("target construct{}{}: {}", line.empty() ? "" : " at ", line, reason));
  };
  const NoCancellation guard;
  observe::start();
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
TargetDevice* device_for_construct(const abi::SourceLocation* location, std::int64_t number) {
  if (number == abi::default_device) number = libomp::default_device();
  TargetDevice* device = DeviceList::if_open(number);
  if (!device) device = open_for_construct(location, number);
  if (!device) return nullptr;
  const Result<> current = device->wait_until_current();
  if (!current) device->report_construct_failure("target construct", location, current.error());
  return device;
}

// Leaves the construct's batch in flight, where libomp can come back for it.
bool try_park(ConstructLease& construct) {
  void** handle = libomp::async_handle();
  if (!handle || std::atomic_ref(*handle).load(std::memory_order_relaxed) ||
      !construct->device().constructs().try_enter_background())
    return false;
  Construct& parked = construct.release();
  parked.park();
  std::atomic_ref(*handle).store(&parked, std::memory_order_release);
  return true;
}

}  // namespace

// All that it calls is inlined, but for what is marked `noinline`: rare paths, and loops over items
// that would find no free registers in so large a function.
[[gnu::flatten]] bool run_construct(std::int64_t device_number, const ConstructCall& call) {
  TargetDevice* device = device_for_construct(call.location, device_number);
  if (!device) return false;
  // Copying on the calling thread reaches no cancellation point.
  std::optional<NoCancellation> guard;
  if (call.kernel || !device->context().info().runs_in_submit || observe::Observers::watching != 0)
    guard.emplace();
  ConstructLease construct(*device);
  construct->start(call);
  if (!(call.is_nowait && !call.link.is_link && construct->may_park() && try_park(construct)))
    construct->wait_and_retire();
  return true;
}

Queued queue_construct(TargetDevice& device, const ConstructCall& call,
                       const Succession& succession) {
  ConstructLease construct(*device_for_construct(call.location, device.number()));
  if (const Lateness why = construct->start_in(call, succession)) return {why};
  const Job& job = construct->job();
  if (!job.in_flight()) {
    construct->wait_and_retire();
    return {};
  }
  Queued queued = {nullptr, nullptr, job.ticket(), construct->can_be_followed(),
                   job.staging_bytes()};
  queued.construct = &construct.release();
  queued.construct->park();
  return queued;
}

// libomp calls this in a tight loop, from any thread.
void poll_construct(void** handle) {
  const NoCancellation guard;
  const std::atomic_ref slot(*handle);
  auto* construct = static_cast<Construct*>(slot.load(std::memory_order_acquire));
  if (!construct) return;
  if (!construct->poll()) {
    sched_yield();
    return;
  }
  slot.store(nullptr, std::memory_order_release);
  construct->device().constructs().leave_background();
  ConstructLease::return_to_pool(*construct);
}

}  // namespace baton
