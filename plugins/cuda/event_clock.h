// Turns the events of timed batches into times on the host's clock.
//
// The driver tells only the time between two events. So each reading records one more on an idle
// stream, which reaches it at once, and reads the host's clock around that.
#pragma once

#include "plugins/cuda/submission.h"

namespace baton::cuda {

class EventClock {
 public:
  explicit EventClock(Context& context) : context_(context) {}

  // For a timed batch that has completed. Gives no intervals if the driver does not answer.
  v2::BatchTimes read(const Submission& submission);

 private:
  Result<std::chrono::steady_clock::time_point> record_now();

  Context& context_;
  Stream idle_stream_;
  Event now_;
};

}  // namespace baton::cuda
