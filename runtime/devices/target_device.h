// An OpenMP device that the program has begun to use. Any thread may call. Never destroyed.
#pragma once

#include "common/backend/device_rules.h"
#include "runtime/devices/image_cache.h"
#include "runtime/devices/runner_pool.h"

namespace baton {

class TargetDevice {
 public:
  TargetDevice(Backend& backend, std::size_t index, std::unique_ptr<DeviceContext> context,
               std::uint32_t number, std::uint32_t device_count);

  std::uint32_t number() const { return number_; }
  const Backend& backend() const { return backend_; }
  DeviceContext& context() const { return *context_; }
  MappingTable& table() { return table_; }
  ImageCache& images() { return images_; }
  RunnerPool& constructs() { return constructs_; }
  const observe::ObservedDevice& observed() const { return observed_; }
  bool is_cpu() const { return is_cpu_; }

  // "device 0 (amdgpu: gfx90a:sramecc+:xnack-)".
  std::string description() const;

  [[noreturn]] void report_construct_failure(std::string_view construct,
                                             const abi::SourceLocation* location,
                                             const Error& error) const;

  // Catches up with dlopen, dlclose and fork. Call before using the table or the images.
  Result<> wait_until_current() {
    if (epoch_.load(std::memory_order_acquire) == Registry::epoch()) [[likely]]
      return {};
    return catch_up();
  }

  // Whether kernels use host memory in place of copies. Known once current.
  bool is_unified() const { return is_unified_.load(std::memory_order_relaxed); }

  // Fails in a forked child that cannot use the device's driver.
  Result<> check_usable() const;

  // A host device is held still across fork, so that the child can go on using it.
  void before_fork();
  void after_fork(bool is_child);

 private:
  Result<> catch_up();
  template <class Action>
  void for_each_lock(Action act);  // In the order in which they are taken.

  std::atomic<std::uint64_t> epoch_ = Registry::no_epoch;
  std::atomic<bool> is_unified_ = false;
  const bool is_cpu_;
  const std::uint32_t number_;
  const Backend& backend_;
  const std::unique_ptr<DeviceContext> context_;
  MappingTable table_;
  const observe::ObservedDevice observed_;
  ImageCache images_;
  RunnerPool constructs_;

  bool was_forked_ = false;
  std::atomic<bool> has_orphans_ = false;
};

}  // namespace baton
