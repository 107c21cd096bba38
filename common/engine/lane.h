// A device queue that several jobs use at once, so that each starts on the device as soon as the
// one before it has completed. Unlike a plugin's queue, it takes calls from any thread.
#pragma once

#include <mutex>

#include "common/engine/device_context.h"

namespace baton {

class Lane final : public v2::Queue {
 public:
  // Before the first batch. One thread at a time.
  Result<> open(DeviceContext& context);

  // Once open. A device's lanes are numbered from 0.
  std::uint32_t number() const { return number_; }

  Result<v2::Ticket> submit(const v2::Batch& batch) override;
  Result<bool> poll(v2::Ticket ticket) override;
  Result<> wait(v2::Ticket ticket) override;
  Result<> wait_for_uploads(v2::Ticket ticket) override { return queue_->wait_for_uploads(ticket); }
  void* native_handle() override { return nullptr; }

  // Keeps a batch's times until they have been asked for once. Those of a lane never overlap.
  v2::BatchTimes times(v2::Ticket ticket) override;

  // One of its batches, for a batch of another lane to start after.
  v2::Predecessor predecessor(v2::Ticket ticket) const { return {queue_.get(), ticket}; }

 private:
  void collect_times_through(v2::Ticket ticket);

  std::mutex mutex_;
  std::unique_ptr<v2::Queue> queue_;
  std::uint32_t number_ = 0;
  std::vector<v2::Ticket> timed_in_flight_;
  std::chrono::steady_clock::time_point busy_until_;

  // A lock of their own, since a driver may block the thread that holds the other.
  std::mutex times_mutex_;
  std::vector<std::pair<v2::Ticket, v2::BatchTimes>> times_;
};

// A batch in a lane.
struct LanePlace {
  const Lane* lane = nullptr;
  v2::Ticket ticket;

  // Whether the other batch is this one, or comes before it in the same lane.
  bool covers(const LanePlace& other) const { return lane == other.lane && ticket >= other.ticket; }
};

// Where a job goes in a lane, and what the device runs before it. Other jobs may then be queued
// behind it.
struct Succession {
  Lane* lane = nullptr;
  std::span<const v2::Predecessor> after;  // The batches of other lanes that it starts after.

  // For each lane, the last batch that is sure to complete before the job starts. Empty if the job
  // has nothing to wait for.
  std::span<const LanePlace> ahead;

  bool is_chained = false;  // Its task has dependences, so that another's kernel may follow it.
};

}  // namespace baton
