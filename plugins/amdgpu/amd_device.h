// One GPU behind the Device and Module interfaces.
#pragma once

#include "plugins/amdgpu/memory.h"

namespace baton::amdgpu {

// All but the options must outlive the device.
std::unique_ptr<v2::Device> open_device(const Driver& driver, std::span<const GpuAgent> agents,
                                        std::size_t index, MemoryAccess& access,
                                        const DeviceOptions& options, v2::GpuPolicy policy);

}  // namespace baton::amdgpu
