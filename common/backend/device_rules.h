// What OpenMP programs may ask of a device, and what they are told about it.
#pragma once

#include "common/base/settings.h"

namespace baton {

// Whether the device can serve `requires unified_shared_memory`.
Result<> check_unified_memory(const DeviceInfo& device, const v2::DeviceProperties& properties);

// Whether maps should use host memory as it is, even without that requirement.
bool prefers_zero_copy(const DeviceInfo& device, const v2::DeviceProperties& properties,
                       const Settings& settings);

// The error for any use of a GPU in a child whose parent had started the driver.
Failure driver_lost_in_fork();

// To standard output, for __tgt_print_device_info.
void print_device_info(int number, std::string_view plugin, const DeviceInfo& device);

}  // namespace baton
