#include "plugins/amdgpu/health.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace baton::amdgpu {
namespace {

// A system event handler cannot be withdrawn, and the queues of a failed device outlive it, so the
// callbacks look here for the devices that still exist. A union, so that the list outlives static
// destructors.
union OpenDevices {
  constexpr OpenDevices() : list() {}
  ~OpenDevices() {}  // NOLINT(modernize-use-equals-default): that would delete it.
  std::vector<Health*> list;
};

constinit OpenDevices open_devices;
constinit std::mutex open_devices_mutex;

// hsa_amd_event_t as newer drivers extend it. Every kind of event names its agent first.
struct EventStart {
  std::uint32_t type;
  hsa_agent_t agent;

  static constexpr std::uint32_t memory_fault = HSA_AMD_GPU_MEMORY_FAULT_EVENT;
  static constexpr std::uint32_t hardware_exception = 1;
};
static_assert(offsetof(EventStart, agent) == offsetof(hsa_amd_event_t, memory_fault));

std::string describe_fault(const hsa_amd_gpu_memory_fault_info_t& fault, std::string_view gpu) {
  static constexpr std::pair<std::uint32_t, std::string_view> reasons[] = {
      {HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT, "page not present"},
      {HSA_AMD_MEMORY_FAULT_READ_ONLY, "write to a read-only page"},
      {HSA_AMD_MEMORY_FAULT_NX, "page not executable"},
      {HSA_AMD_MEMORY_FAULT_HOST_ONLY, "host-only page"},
      {HSA_AMD_MEMORY_FAULT_DRAMECC, "DRAM ECC failure"},
      {HSA_AMD_MEMORY_FAULT_IMPRECISE, "the address may be inexact"},
      {HSA_AMD_MEMORY_FAULT_SRAMECC, "SRAM ECC failure"},
      {HSA_AMD_MEMORY_FAULT_HANG, "reset after a hang"}};
  auto text = fmt::format("GPU memory fault on {} at address {:#x} (status {:#x}", gpu,
                          fault.virtual_address, fault.fault_reason_mask);
  for (const auto& [bit, reason] : reasons)
    if (fault.fault_reason_mask & bit) text.append(", ").append(reason);
  text += "); check that all that the region touches is mapped, and its array bounds";
  return text;
}

std::string_view explain_queue_error(int status) {
  switch (status) {
    case HSA_STATUS_ERROR_EXCEPTION:
      return "a kernel trapped, as it does on a failed assertion or an exhausted device heap";
    case HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION:
    case HSA_STATUS_ERROR_MEMORY_FAULT:
      return "a kernel caused a memory fault, through a bad pointer or a stack overflow";
    case HSA_STATUS_ERROR_OUT_OF_RESOURCES:
      return "there is no scratch memory for a kernel's stacks; try a smaller stack or fewer teams";
    default:
      return "a hardware queue stopped";
  }
}

}  // namespace

Health::Waiter::Waiter(Health& health, hsa_signal_t signal) : health_(health), signal_(signal) {
  const std::lock_guard lock(health_.mutex_);
  place_ = health_.waiters_.insert(health_.waiters_.end(), this);
}

Health::Waiter::~Waiter() {
  const std::lock_guard lock(health_.mutex_);
  health_.waiters_.erase(place_);
}

Health::Health(const Driver& driver, hsa_agent_t agent, std::string name)
    : driver_(driver), agent_(agent), name_(std::move(name)) {
  const std::lock_guard lock(open_devices_mutex);
  open_devices.list.push_back(this);
}

Health::~Health() {
  const std::lock_guard lock(open_devices_mutex);
  std::erase(open_devices.list, this);
}

// If the driver refuses, it goes on reporting faults by itself, and aborting.
void Health::watch_system_events(const Driver& driver) {
  driver.hsa_amd_register_system_event_handler(on_system_event, nullptr);
}

void Health::on_queue_error(hsa_status_t status, hsa_queue_t* /*queue*/, void* health) {
  const std::lock_guard lock(open_devices_mutex);
  for (Health* device : open_devices.list)
    if (device == health)
      device->fail_and_wake(
          fmt::format("{}: {}", explain_queue_error(status), device->driver_.describe(status)));
}

// Any answer but success leaves the event to the driver. That is right for a fault of another
// library in the process, which would otherwise wait for ever.
hsa_status_t Health::on_system_event(const hsa_amd_event_t* event, void* /*unused*/) {
  EventStart start;
  std::memcpy(&start, event, sizeof start);
  const std::lock_guard lock(open_devices_mutex);
  const auto& devices = open_devices.list;
  const auto culprit = std::find_if(devices.begin(), devices.end(), [&](const Health* device) {
    return device->agent_.handle == start.agent.handle;
  });
  if (culprit == devices.end()) return HSA_STATUS_ERROR;
  const Health& device = **culprit;

  std::string cause;
  if (start.type == EventStart::memory_fault && (device.is_busy() || device.has_failed()))
    cause = describe_fault(event->memory_fault, device.name_);
  else if (start.type == EventStart::hardware_exception)
    cause = fmt::format("{} was lost to a hang or an ECC error (status: hardware exception)",
                        device.name_);
  else
    return HSA_STATUS_ERROR;

  // The driver reports only the first such event, so the next one, on any device, would be a hang.
  for (Health* each : devices) each->fail_and_wake(cause);
  return HSA_STATUS_SUCCESS;
}

bool Health::is_busy() const {
  const std::lock_guard lock(mutex_);
  return std::any_of(waiters_.begin(), waiters_.end(),
                     [](const Waiter* waiter) { return waiter->busy.load(); });
}

Failure Health::failure() const {
  const std::lock_guard lock(mutex_);
  return Failure(Error{cause_});
}

void Health::fail(std::string cause) {
  const std::lock_guard lock(mutex_);
  if (failed_) return;
  cause_ = std::move(cause);
  driver_.never_shut_down();
  failed_ = true;
}

void Health::fail_and_wake(std::string cause) {
  fail(std::move(cause));
  const std::lock_guard lock(mutex_);
  for (const Waiter* waiter : waiters_)
    if (waiter->busy) driver_.hsa_signal_store_screlease(waiter->signal_, -1);
}

}  // namespace baton::amdgpu
