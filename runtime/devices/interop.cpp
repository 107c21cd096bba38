#include "runtime/devices/interop.h"

namespace baton {
namespace {

// From OpenMP's "Additional Definitions".
struct Identity {
  int runtime;
  const char* runtime_name;
  int vendor;
  const char* vendor_name;
};

Identity identity_of(Vendor vendor) {
  if (vendor == Vendor::amd) return {7, "hsa", 1, "amd"};
  if (vendor == Vendor::nvidia) return {2, "cuda_driver", 11, "nvidia"};
  return {0, "none", 0, "unknown"};
}

}  // namespace

std::intptr_t Interop::integer(Property property) const {
  if (property == Property::device_number) return device_.number();
  const Identity identity = identity_of(device_.context().info().vendor);
  return property == Property::vendor ? identity.vendor : identity.runtime;
}

const char* Interop::text(Property property) const {
  const Identity identity = identity_of(device_.context().info().vendor);
  return property == Property::vendor_name ? identity.vendor_name : identity.runtime_name;
}

Result<void*> Interop::pointer(Property property) {
  BATON_TRY(device_.check_usable());
  v2::Device& native = device_.context().device();
  if (property == Property::device) return native.native_handles().device;
  if (property == Property::device_context) return native.native_handles().context;
  if (property != Property::targetsync) return nullptr;
  const std::lock_guard lock(mutex_);
  if (!queue_) queue_ = BATON_TRY(device_.context().create_queue(QueueUse::interop));
  return queue_->native_handle();
}

Result<> Interop::wait() {
  BATON_TRY(device_.check_usable());
  std::unique_lock lock(mutex_);
  if (queue_) {
    BATON_TRY(queue_->submit_and_wait({}));
  }
  const auto callbacks = std::exchange(callbacks_, {});
  lock.unlock();
  for (const auto& [callback, data] : callbacks) callback(this, data);
  return {};
}

void Interop::on_completion(Callback callback, void* data) {
  const std::lock_guard lock(mutex_);
  callbacks_.emplace_back(callback, data);
}

}  // namespace baton
