// An omp_interop_t: a device's native handles, and a queue that the program may put its own work
// on.
#pragma once

#include "runtime/devices/target_device.h"

namespace baton {

class Interop {
 public:
  using Callback = void (*)(Interop* interop, void* data);

  // The numbering is OpenMP's.
  enum class Property : int {
    foreign_runtime_id = -1,
    foreign_runtime_name = -2,
    vendor = -3,
    vendor_name = -4,
    device_number = -5,
    platform = -6,
    device = -7,
    device_context = -8,
    targetsync = -9,
  };

  explicit Interop(TargetDevice& device) : device_(device) {}

  TargetDevice& device() const { return device_; }

  // Each is for the properties of its type only. A null pointer means that there is no value.
  std::intptr_t integer(Property property) const;
  const char* text(Property property) const;
  Result<void*> pointer(Property property);

  // Waits for all that the program has put on the queue, then runs and forgets the callbacks.
  Result<> wait();
  void on_completion(Callback callback, void* data);

 private:
  TargetDevice& device_;
  std::mutex mutex_;
  // Made when first asked for: clang reports init(target, targetsync: ...) as plain `target`.
  std::unique_ptr<v2::Queue> queue_;
  std::vector<std::pair<Callback, void*>> callbacks_;
};

}  // namespace baton
