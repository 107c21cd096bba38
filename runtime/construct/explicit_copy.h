// The copies and fills that a program asks for by address. A null device is the host.
#pragma once

#include "runtime/construct/routine_report.h"
#include "runtime/devices/target_device.h"

namespace baton {

// Between the host and a device, all the copies go in one job. Their routes are ignored.
Result<> copy_and_wait(const Routine& routine, TargetDevice* to, TargetDevice* from,
                       std::span<const Copy> copies);

Result<> fill_and_wait(const Routine& routine, TargetDevice* device, const v2::Fill& fill);

}  // namespace baton
