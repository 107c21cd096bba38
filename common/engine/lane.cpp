#include "common/engine/lane.h"

#include <thread>

namespace baton {

Result<> Lane::open(DeviceContext& context) {
  if (!queue_) queue_ = BATON_TRY(context.create_queue(QueueUse::batches));
  return {};
}

Result<v2::Ticket> Lane::submit(const v2::Batch& batch) {
  const std::lock_guard lock(mutex_);
  return queue_->submit(batch);
}

// A driver may block the thread that is submitting, and a poll must not block with it.
Result<bool> Lane::poll(v2::Ticket ticket) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock ? queue_->poll(ticket) : false;
}

// The plugin's own wait would keep other threads from submitting.
Result<> Lane::wait(v2::Ticket ticket) {
  while (!BATON_TRY(poll(ticket))) std::this_thread::sleep_for(std::chrono::microseconds(20));
  return {};
}

v2::BatchTimes Lane::times(v2::Ticket ticket) {
  const std::lock_guard lock(mutex_);
  return queue_->times(ticket);
}

}  // namespace baton
