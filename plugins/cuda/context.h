// A device's primary context, which the CUDA runtime and libraries such as cuBLAS use too.
//
// Every call for the device goes through here, so that the first failure after which the device
// is useless is remembered, and later calls report that cause without troubling the driver.
// Any thread may call any method.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "baton/v2/plugin.h"
#include "plugins/cuda/driver.h"

namespace baton::cuda {

class Context {
 public:
  Context(const Driver& driver, DeviceHandle device, std::chrono::seconds wait_limit,
          v2::GpuPolicy policy)
      : driver_(driver), device_(device), wait_limit_(wait_limit), policy_(policy) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  Result<> retain();

  const Driver& driver() const { return driver_; }
  DeviceHandle device() const { return device_; }
  ContextHandle handle() const { return handle_; }
  std::chrono::seconds wait_limit() const { return wait_limit_; }
  v2::GpuPolicy policy() const { return policy_; }

  // Makes the context current. Other code on this thread may have changed that at any time, so
  // every method of the plugin interface begins with this.
  Result<> enter() {
    if (is_lost_.load(std::memory_order_acquire)) [[unlikely]]
      return earlier_failure();
    return call(driver_.set_context, handle_);
  }

  Result<> check(Status status, std::string_view operation) {
    if (status != api::success) [[unlikely]]
      return failure(status, operation);
    return {};
  }

  template <class Entry, class... Arguments>
  Result<> call(const Entry& entry, Arguments... arguments) {
    return check(entry(arguments...), entry.name);
  }

  // Gives something back to the driver. Nobody could act on a failure, and on a lost device the
  // call might wait for ever behind a stuck kernel.
  template <class Entry, class Handle>
  void release(const Entry& entry, Handle handle) {
    if (enter()) static_cast<void>(call(entry, handle));
  }

  Failure failure(Status status, std::string_view operation);

  // Gives up on the device, and returns the cause.
  Failure lose(Error cause);

 private:
  Failure earlier_failure() const;

  const Driver& driver_;
  const DeviceHandle device_;
  const std::chrono::seconds wait_limit_;
  const v2::GpuPolicy policy_;
  ContextHandle handle_ = nullptr;

  std::once_flag first_loss_;
  Error cause_of_loss_;  // Published by is_lost_.
  std::atomic<bool> is_lost_ = false;
};

}  // namespace baton::cuda
