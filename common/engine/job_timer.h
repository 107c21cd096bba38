// Collects the device's own times for the batches of a job. One thread at a time.
//
// The times are read when a batch is known to be complete, so the job waits no more than without.
#pragma once

#include "baton/v2/plugin.h"
#include "common/base/reused_list.h"

namespace baton {

// The uploads, the launch or the downloads of one batch.
struct TimedPhase {
  enum class Kind : std::uint8_t { upload, kernel, download };

  Kind kind;
  std::size_t bytes = 0;
  std::optional<v2::Interval> time;  // None if the device could not tell.
};

// A queue runs one phase after another, but converting the device's clock to the host's can make
// neighbours overlap a little. This moves them apart, and advances `busy_until` to the last end.
void keep_in_order(v2::BatchTimes& times, std::chrono::steady_clock::time_point& busy_until);

class JobTimer {
 public:
  // In the order in which they ran, and without overlaps.
  std::span<const TimedPhase> phases() const { return phases_; }

  // The number of the lane that the job ran in. None for the job's own queue.
  std::optional<std::uint32_t> lane;

  // Call between jobs.
  void clear();

  // The rest is for the job.
  void submitted(const v2::Batch& batch, v2::Ticket ticket);
  void all_completed(v2::Queue& queue);

  // For a device that runs batches in `submit`, and takes each copy as a batch of its own. The
  // copies of one direction become one phase.
  void ran(const v2::Batch& batch, v2::Ticket ticket, v2::Queue& queue);

 private:
  struct Pending {
    v2::Ticket ticket;
    std::size_t upload_bytes = 0;
    bool has_launch = false;
    std::size_t download_bytes = 0;
  };

  ReusedList<Pending> pending_;
  ReusedList<TimedPhase> phases_;
  std::chrono::steady_clock::time_point busy_until_;
};

}  // namespace baton
