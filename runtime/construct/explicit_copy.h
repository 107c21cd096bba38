// The copies and fills that a program asks for by address. A null device is the host.
#pragma once

#include "runtime/devices/target_device.h"

namespace baton {

struct CopyCosts {
  Job::Costs total;
  std::optional<std::uint32_t> queue_number;  // On the destination, unless that is the host.
};

// Between the host and a device, all the copies go in one job. Their routes are ignored.
Result<CopyCosts> copy_and_wait(TargetDevice* to, TargetDevice* from, std::span<const Copy> copies);

Result<CopyCosts> fill_and_wait(TargetDevice* device, void* address, std::byte value,
                                std::size_t size);

}  // namespace baton
