// A version 1 queue carries one batch at a time, and can only say when all of it has completed. So
// here the host waits for the previous batch and for predecessors, a wait for uploads lasts until
// the end of their batch, fills become uploads, and there are no times.
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>

#include "plugins/version1/adapted_device.h"

namespace baton::version1 {
namespace {

constexpr std::size_t fill_pattern_bytes = 1 << 20;

class AdaptedQueue final : public v2::Queue {
 public:
  AdaptedQueue(AdaptedDevice& device, std::unique_ptr<baton::Queue> queue)
      : device_(device), queue_(std::move(queue)) {}

  ~AdaptedQueue() override {
    if (wait(latest_) && fill_pattern_)
      device_.original().release(MemoryKind::pinned, fill_pattern_, fill_pattern_bytes);
  }

  Result<v2::Ticket> submit(const v2::Batch& batch) override {
    // With every ticket completed, no other thread has a reason to call the queue underneath.
    BATON_TRY(wait(latest_));
    for (const v2::Predecessor& each : batch.after) BATON_TRY(each.queue->wait(each.ticket));
    for (const v2::Fill& each : batch.fills) BATON_TRY(fill_and_wait(each));
    const auto* source = static_cast<AdaptedDevice*>(batch.source_device);
    BATON_TRY(queue_->submit(
        {batch.uploads, batch.launch, batch.downloads, source ? &source->original() : nullptr}));
    ++latest_.number;
    if (device_.runs_in_submit()) completed_.store(latest_, std::memory_order_release);
    return latest_;
  }

  Result<bool> poll(v2::Ticket ticket) override {
    if (has_completed(ticket)) return true;
    const std::lock_guard lock(mutex_);
    if (has_waiter_ || has_completed(ticket)) return has_completed(ticket);
    if (!BATON_TRY(queue_->poll())) return false;
    completed_.store(ticket, std::memory_order_release);
    return true;
  }

  // Any thread may call this one. The first waits for the device, and the others for the first.
  Result<> wait(v2::Ticket ticket) override {
    if (has_completed(ticket)) return {};
    std::unique_lock lock(mutex_);
    wait_ended_.wait(lock, [&] { return !has_waiter_ || has_completed(ticket); });
    if (has_completed(ticket)) return {};
    has_waiter_ = true;
    lock.unlock();
    Result<> waited = queue_->wait();
    lock.lock();
    has_waiter_ = false;
    if (waited) completed_.store(ticket, std::memory_order_release);
    wait_ended_.notify_all();
    return waited;
  }

  Result<> wait_for_uploads(v2::Ticket ticket) override { return wait(ticket); }
  v2::BatchTimes times(v2::Ticket /*ticket*/) override { return {}; }
  void* native_handle() override { return queue_->native_handle(); }

 private:
  bool has_completed(v2::Ticket ticket) const {
    return ticket <= completed_.load(std::memory_order_acquire);
  }

  Result<> fill_and_wait(const v2::Fill& fill) {
    if (!fill_pattern_)
      fill_pattern_ =
          BATON_TRY(device_.original().allocate(MemoryKind::pinned, fill_pattern_bytes));
    std::memset(fill_pattern_, static_cast<int>(fill.value),
                std::min(fill.size, fill_pattern_bytes));
    fill_copies_.clear();
    for (std::size_t at = 0; at < fill.size; at += fill_pattern_bytes)
      fill_copies_.push_back({static_cast<std::byte*>(fill.to) + at, fill_pattern_,
                              std::min(fill_pattern_bytes, fill.size - at),
                              device_.runs_in_submit() ? Route::pageable : Route::engine});
    BATON_TRY(queue_->submit({.uploads = fill_copies_}));
    return queue_->wait();
  }

  AdaptedDevice& device_;
  const std::unique_ptr<baton::Queue> queue_;
  v2::Ticket latest_;
  void* fill_pattern_ = nullptr;
  std::vector<Copy> fill_copies_;

  std::atomic<v2::Ticket> completed_;
  std::mutex mutex_;
  std::condition_variable wait_ended_;
  bool has_waiter_ = false;  // A thread is inside the original queue's `wait`.
};

}  // namespace

Result<std::unique_ptr<v2::Queue>> AdaptedDevice::create_queue(QueueUse use) {
  return std::make_unique<AdaptedQueue>(*this, BATON_TRY(device_->create_queue(use)));
}

}  // namespace baton::version1
