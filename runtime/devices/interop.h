// An omp_interop_t: a device's native handles, and a queue for the program's own work.
#pragma once

#include "runtime/devices/target_device.h"

namespace baton {

// The numbering is OpenMP's.
enum class InteropProperty : int {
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

// How a vendor's devices describe themselves, from OpenMP's "Additional Definitions".
struct InteropIdentity {
  int runtime, vendor;
  const char *runtime_name, *vendor_name;
  const char *device_type, *context_type, *queue_type;
};

struct Interop {
  using Callback = void (*)(Interop* interop, void* data);

  TargetDevice& device;
  std::mutex mutex;
  // Made when first asked for: clang reports init(target, targetsync: ...) as plain `target`.
  std::unique_ptr<v2::Queue> queue;
  std::vector<std::pair<Callback, void*>> callbacks;

  InteropIdentity identity() const {
    const Vendor vendor = device.context().info().vendor;
    if (vendor == Vendor::amd)
      return {7, 1, "hsa", "amd", "hsa_agent_t", "void *", "hsa_queue_t *"};
    if (vendor == Vendor::nvidia)
      return {2, 11, "cuda_driver", "nvidia", "CUdevice", "CUcontext", "CUstream"};
    return {0, 0, "none", "unknown", "void *", "void *", "void *"};
  }

  // Null if the property has no value.
  Result<void*> pointer(InteropProperty property) {
    BATON_TRY(device.check_usable());
    v2::Device& native = device.context().device();
    if (property == InteropProperty::device) return native.native_handles().device;
    if (property == InteropProperty::device_context) return native.native_handles().context;
    if (property != InteropProperty::targetsync) return nullptr;
    const std::lock_guard lock(mutex);
    if (!queue) queue = BATON_TRY(device.context().create_queue(QueueUse::interop));
    return queue->native_handle();
  }

  // Waits for all that the program has put on the queue, then runs and forgets the callbacks.
  Result<> wait() {
    BATON_TRY(device.check_usable());
    std::unique_lock lock(mutex);
    if (queue) BATON_TRY(queue->submit_and_wait({}));
    const auto due = std::exchange(callbacks, {});
    lock.unlock();
    for (const auto& [callback, data] : due) callback(this, data);
    return {};
  }
};

}  // namespace baton
