#include "common/backend/device_rules.h"

#include <cstdio>

#include "common/base/report.h"

namespace baton {

Result<> check_unified_memory(const DeviceInfo& device, const v2::DeviceProperties& properties) {
  if (device.reaches_pageable_memory) return {};
  return fail(
      "the program requires unified_shared_memory, but {} ({}) cannot reach pageable host "
      "memory{}{}",
      device.name, device.architecture, properties.pageable_memory_advice.empty() ? "" : "; ",
      properties.pageable_memory_advice);
}

Failure driver_lost_in_fork() {
  return fail(
      "this process was forked after its parent had started the GPU driver, which a child "
      "cannot use; fork before the first offload, or exec in the child");
}

bool prefers_zero_copy(const DeviceInfo& device, const v2::DeviceProperties& properties,
                       const Settings& settings) {
  return properties.suits_zero_copy && device.reaches_pageable_memory &&
         (device.is_apu || settings.zero_copy_on_discrete_gpus);
}

void print_device_info(int number, std::string_view plugin, const DeviceInfo& device) {
  const std::string text = fmt::format(
      "Device {}: {}\n  plugin: {}\n  architecture: {}\n  UID: {}\n  driver: {}\n  memory: {}\n"
      "  compute units: {}\n  wave size: {}\n  threads per team: {}\n",
      number, device.name, plugin, device.architecture, device.uid, device.driver,
      format_bytes(device.memory_bytes), device.compute_units, device.wave_size,
      device.max_group_size);
  std::fputs(text.c_str(), stdout);
}

}  // namespace baton
