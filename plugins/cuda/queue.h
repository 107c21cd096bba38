// A queue is one non-blocking stream, whose order is that of its batches. It gives each batch a
// submission and a ticket, and waits for them.
#pragma once

#include "plugins/cuda/batch_starter.h"
#include "plugins/cuda/event_clock.h"
#include "plugins/shared/recent_times.h"

namespace baton::cuda {

class CudaQueue final : public v2::Queue {
 public:
  static Result<std::unique_ptr<v2::Queue>> create(Context& context);

  CudaQueue(Context& context, Stream stream)
      : context_(context),
        stream_(std::move(stream)),
        starter_(context, stream_.get()),
        clock_(context) {}
  ~CudaQueue() override;

  Result<v2::Ticket> submit(const v2::Batch& batch) override;
  Result<bool> poll(v2::Ticket ticket) override;
  Result<> wait(v2::Ticket ticket) override;
  Result<> wait_for_uploads(v2::Ticket ticket) override;
  v2::BatchTimes times(v2::Ticket ticket) override { return times_.find(ticket); }
  void* native_handle() override { return stream_.get(); }

 private:
  Result<> start(const v2::Batch& batch, Submission& submission);
  Result<> follow(const v2::Predecessor& predecessor);
  [[gnu::cold]] Failure wait_for_what_started(const Progress& started, Error error);
  Result<StreamPoint> enter_and_find_end(v2::Ticket ticket, bool needs_event);
  void retire_through(v2::Ticket ticket);

  Context& context_;
  const Stream stream_;
  BatchStarter starter_;
  Submissions<Submission> submissions_;
  EventClock clock_;
  RecentTimes times_;
};

}  // namespace baton::cuda
