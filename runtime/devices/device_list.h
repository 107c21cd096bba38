// The program's OpenMP devices, by number. Any thread may call.
//
// Devices are chosen on first use, never earlier, so that a program may fork before it offloads.
// Each is opened only when it is itself used.
#pragma once

#include "runtime/devices/device_selection.h"
#include "runtime/devices/target_device.h"

namespace baton {

class DeviceList {
 public:
  // Null unless that device is open.
  static TargetDevice* if_open(std::int64_t number) {
    return static_cast<std::uint64_t>(number) < max_devices
               ? open_devices_[number].load(std::memory_order_acquire)
               : nullptr;
  }

  template <class Visitor>
  static void for_each_open(Visitor&& visit) {
    for (const auto& slot : open_devices_)
      if (TargetDevice* device = slot.load(std::memory_order_acquire)) visit(*device);
  }

  DeviceList();

  // Also the number of the initial device. A bad LIBOMPTARGET_PLUGIN ends the program.
  int count();

  // Null for the initial device, under either of its numbers.
  Result<const ChosenDevice*> find(std::int64_t number);
  Result<TargetDevice*> open(std::int64_t number);

  // Why there are no devices.
  std::string why_empty();

 private:
  void select_if_needed();
  void announce_fallback();
  static void before_fork();
  static void after_fork(bool is_child);
  static void run_device_destructors();

  static constinit inline std::array<std::atomic<TargetDevice*>, max_devices> open_devices_ = {};

  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Backend>> backends_;
  DeviceSelection selection_;
  std::atomic<int> settled_count_ = 0;
  std::uint64_t selected_at_ = Registry::no_epoch;
  bool has_announced_ = false;
  bool has_exit_handler_ = false;
  bool was_forked_after_selection_ = false;
};

DeviceList& device_list();

}  // namespace baton
