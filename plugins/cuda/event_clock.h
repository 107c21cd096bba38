// Turns the events of timed batches into times on the host's clock.
//
// The driver tells only the time between two events. So the clock keeps an anchor: an event on an
// idle stream, which reaches it at once, with a reading of the host's clock.
#pragma once

#include "plugins/cuda/submission.h"

namespace baton::cuda {

class EventClock {
 public:
  explicit EventClock(Context& context) : context_(context) {}

  // For a timed batch that has completed. Gives no intervals if the driver does not answer. It may
  // take one of the batch's events for its anchor.
  v2::BatchTimes read(Submission& submission);

 private:
  using Time = std::chrono::steady_clock::time_point;

  Result<v2::BatchTimes> try_to_read(Submission& submission);
  Result<bool> try_to_renew_anchor();
  Result<Time::duration> time_between(const Event& start, const Event& end);

  Context& context_;
  Stream idle_stream_;
  Event anchor_;
  Event next_anchor_;
  Time anchor_time_;
  Time next_renewal_;
};

}  // namespace baton::cuda
