// What the omp_* routines share. Those that may return failure say why, and leave the program be.
#pragma once

#include "common/base/report.h"
#include "runtime/construct/routine_report.h"
#include "runtime/devices/device_list.h"

// In the exported function itself.
#define BATON_THIS_ROUTINE (::baton::Routine{__func__, __builtin_return_address(0)})

namespace baton {

inline constexpr int routine_failed = -1;

// Null for the initial device.
inline Result<TargetDevice*> device_for_routine(int number) {
  TargetDevice* device = DeviceList::if_open(number);
  if (!device) device = BATON_TRY(device_list().open(number));
  if (device) BATON_TRY(device->wait_until_current());
  return device;
}

template <class T>
T value_or_warn(const char* routine, Result<T> result, T on_failure) {
  if (result) return *std::move(result);
  report(fmt::format("warning: {} failed: {}", routine, result.error().message));
  return on_failure;
}

inline int status_or_warn(const char* routine, const Result<>& result) {
  return value_or_warn<int>(routine, result ? Result<int>(0) : Failure(result.error()),
                            routine_failed);
}

}  // namespace baton
