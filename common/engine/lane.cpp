#include "common/engine/lane.h"

#include <algorithm>
#include <thread>

#include "common/engine/job_timer.h"

namespace baton {

Result<> Lane::open(DeviceContext& context) {
  if (queue_) return {};
  queue_ = BATON_TRY(context.create_queue(QueueUse::batches));
  number_ = context.next_lane_number();
  return {};
}

Result<v2::Ticket> Lane::submit(const v2::Batch& batch) {
  const std::lock_guard lock(mutex_);
  auto ticket = queue_->submit(batch);
  if (batch.records_times && ticket) timed_in_flight_.push_back(*ticket);
  return ticket;
}

// A driver may block the thread that is submitting, and a poll must not block with it.
Result<bool> Lane::poll(v2::Ticket ticket) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !BATON_TRY(queue_->poll(ticket))) return false;
  if (!timed_in_flight_.empty()) collect_times_through(ticket);
  return true;
}

// Jobs retire in any order, so this is where batches are still seen in the device's.
void Lane::collect_times_through(v2::Ticket ticket) {
  const auto end = std::ranges::upper_bound(timed_in_flight_, ticket);
  const std::lock_guard lock(times_mutex_);
  for (const v2::Ticket completed : std::span(timed_in_flight_.begin(), end))
    keep_in_order(times_.emplace_back(completed, queue_->times(completed)).second, busy_until_);
  timed_in_flight_.erase(timed_in_flight_.begin(), end);
}

// The plugin's own wait would keep other threads from submitting.
Result<> Lane::wait(v2::Ticket ticket) {
  while (!BATON_TRY(poll(ticket))) std::this_thread::sleep_for(std::chrono::microseconds(20));
  return {};
}

v2::BatchTimes Lane::times(v2::Ticket ticket) {
  const std::lock_guard lock(times_mutex_);
  const auto kept = std::ranges::find(times_, ticket, &decltype(times_)::value_type::first);
  if (kept == times_.end()) return {};
  const v2::BatchTimes times = kept->second;
  times_.erase(kept);
  return times;
}

}  // namespace baton
