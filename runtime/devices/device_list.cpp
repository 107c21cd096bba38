#include "runtime/devices/device_list.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/no_cancellation.h"
#include "common/base/once.h"
#include "common/base/report.h"
#include "runtime/observe/check/check.h"
#include "runtime/observe/observers.h"

namespace baton {

DeviceList::DeviceList() {
  pthread_atfork(before_fork, [] { after_fork(false); }, [] { after_fork(true); });
}

int DeviceList::count() {
  if (const int settled = settled_count_.load(std::memory_order_acquire)) return settled;
  const std::lock_guard lock(mutex_);
  select_if_needed();
  return static_cast<int>(selection_.devices.size());
}

// Once there are devices their numbers never change. Until then, a new library may bring some.
void DeviceList::select_if_needed() {
  if (!selection_.devices.empty() || selected_at_ == Registry::epoch() ||
      settings().offload == OffloadPolicy::disabled)
    return;
  const NoCancellation guard;
  const Registry::Snapshot program = registry().snapshot();
  auto selected = select_devices(observe::check::plugin_list(program), program, backends_);
  if (!selected) report_fatal(selected.error().message);
  selection_ = *std::move(selected);
  if (selection_.devices.size() > max_devices) selection_.devices.resize(max_devices);
  selected_at_ = program.taken_at;
  settled_count_.store(static_cast<int>(selection_.devices.size()), std::memory_order_release);
  announce_fallback();
}

void DeviceList::announce_fallback() {
  const auto& devices = selection_.devices;
  if (selection_.passed_over.empty() || has_announced_) return;
  if (!settings().plugins.empty()) {
    report(fmt::format("going on without {}", selection_.passed_over));
  } else if (devices.empty() && settings().offload != OffloadPolicy::mandatory) {
    report(fmt::format("falling back to the host, without offloading: {}", selection_.passed_over));
  } else if (!devices.empty() && devices[0].backend->is_host()) {
    report(fmt::format("falling back to the host plugin: {}", selection_.passed_over));
  } else {
    return;
  }
  has_announced_ = true;
}

std::string DeviceList::why_empty() {
  const std::lock_guard lock(mutex_);
  return selection_.passed_over;
}

Result<const ChosenDevice*> DeviceList::find(std::int64_t number) {
  if (number == abi::initial_device) return nullptr;
  const std::int64_t count = this->count();
  if (number == count) return nullptr;
  if (number >= 0 && number < count) return &selection_.devices[number];
  if (count == 0) return fail("there is no device {}, only the host, which is number 0", number);
  return fail("there is no device {}: the devices are 0 to {}, and {} is the host", number,
              count - 1, count);
}

Result<TargetDevice*> DeviceList::open(std::int64_t number) {
  if (TargetDevice* device = if_open(number)) return device;
  const NoCancellation guard;
  observe::start();
  const ChosenDevice* chosen = BATON_TRY(find(number));
  const std::lock_guard lock(mutex_);
  if (!chosen || if_open(number)) return if_open(number);
  if (was_forked_after_selection_ && !chosen->backend->properties(chosen->index).runs_host_code)
    return driver_lost_in_fork();

  const auto start = observe::now();
  auto context = chosen->backend->open(chosen->index, settings());
  if (!context)
    return fail(context.error().kind, "device {} ({}: {}) cannot be opened: {}", number,
                chosen->backend->name(), chosen->info->architecture, context.error().message);
  BATON_TRY(observe::check::take_over(**context));
  auto* device = new TargetDevice(*chosen->backend, chosen->index, *std::move(context), number,
                                  selection_.devices.size());
  observe::Observers::tell_once(&observe::Observer::device_opened, device->observed(), start);
  open_devices_[number].store(device, std::memory_order_release);
  // Registered after the driver's own handler, so that it runs while the driver is still up.
  if (!std::exchange(has_exit_handler_, true)) std::atexit(run_device_destructors);
  return device;
}

void DeviceList::run_device_destructors() {
  for_each_open([](TargetDevice& device) {
    if (device.check_usable()) device.images().wait_for_destructors();
  });
}

void DeviceList::before_fork() {
  device_list().mutex_.lock();
  for_each_open([](TargetDevice& device) { device.before_fork(); });
  registry().mutex().lock();
  loaded_objects_mutex.lock();
}

void DeviceList::after_fork(bool is_child) {
  DeviceList& list = device_list();
  if (is_child && list.selected_at_ != Registry::no_epoch) list.was_forked_after_selection_ = true;
  loaded_objects_mutex.unlock();
  registry().mutex().unlock();
  for_each_open([&](TargetDevice& device) { device.after_fork(is_child); });
  list.mutex_.unlock();
}

DeviceList& device_list() {
  return made_once([] { return new DeviceList; });
}

}  // namespace baton
