// An opened device with the state that all its jobs share. Any thread may use it.
#pragma once

#include <atomic>

#include "baton/v2/plugin.h"
#include "common/base/settings.h"
#include "common/memory/block_cache.h"
#include "common/memory/pin_table.h"

namespace baton {

class DeviceContext {
 public:
  // The settings and the pin table, which belongs to the plugin, must outlive the context.
  DeviceContext(std::unique_ptr<v2::Device> device, DeviceInfo info,
                v2::DeviceProperties properties, PinTable& pins, const Settings& settings);

  v2::Device& device() const { return *device_; }
  const DeviceInfo& info() const { return info_; }
  const v2::DeviceProperties& properties() const { return properties_; }
  Routes routes() const { return device_->routes(); }
  bool may_copy_by_kernel() const {
    return routes().kernel && settings_.copy_mode != CopyMode::engine;
  }
  const Settings& settings() const { return settings_; }
  PinTable& pins() const { return pins_; }

  BlockCache& memory(MemoryKind kind) {
    return kind == MemoryKind::device   ? device_memory_
           : kind == MemoryKind::pinned ? pinned_memory_
                                        : shared_memory_;
  }

  // Gives all cached memory back to the driver.
  void trim();

  // Calls `attempt`, and if the driver has run out, once more with the caches given back. Besides
  // allocations, loading code, creating a queue and launching a kernel all take device memory.
  template <class Attempt>
  auto retry_after_trim(Attempt attempt) {
    auto result = attempt();
    if (result || result.error().kind != ErrorKind::out_of_resources) [[likely]]
      return result;
    trim();
    return attempt();
  }

  Result<std::unique_ptr<v2::Queue>> create_queue(QueueUse use) {
    auto queue = BATON_TRY(retry_after_trim([&] { return device_->create_queue(use); }));
    return wrap_queue_ ? wrap_queue_(std::move(queue)) : std::move(queue);
  }

  // Lets a tool stand between jobs and their queues. Call before the first queue is created.
  using QueueWrapper = std::unique_ptr<v2::Queue> (*)(std::unique_ptr<v2::Queue>);
  void wrap_queues(QueueWrapper wrapper) { wrap_queue_ = wrapper; }

  // True once the process is so far into exit that the driver may have shut down.
  static bool driver_may_be_gone() { return exit_has_begun_.load(std::memory_order_relaxed); }

  // Counted only on devices that run batches in the background.
  std::atomic<std::size_t>& jobs_in_flight() { return jobs_in_flight_; }

  std::uint32_t next_lane_number() { return lane_count_++; }

 private:
  static inline std::atomic<bool> exit_has_begun_ = false;

  const std::unique_ptr<v2::Device> device_;
  const DeviceInfo info_;
  const v2::DeviceProperties properties_;
  const Settings& settings_;
  PinTable& pins_;
  BlockCache device_memory_;
  BlockCache pinned_memory_;
  BlockCache shared_memory_;
  QueueWrapper wrap_queue_ = nullptr;
  std::atomic<std::size_t> jobs_in_flight_ = 0;
  std::atomic<std::uint32_t> lane_count_ = 0;
};

}  // namespace baton
