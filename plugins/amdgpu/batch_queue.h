// A queue: gives each batch a submission and a ticket, and waits for them.
//
// While any of its batches is in flight it keeps to one ring, where the barrier bit orders them.
// Engine copies never enter the ring, so there the earlier batch is a predecessor like any other.
#pragma once

#include "plugins/amdgpu/batch_starter.h"
#include "plugins/shared/recent_times.h"

namespace baton::amdgpu {

class BatchQueue final : public v2::Queue {
 public:
  static Result<std::unique_ptr<v2::Queue>> create(Gpu& gpu, HardwareQueuePool& pool,
                                                   const CopyKernel* copy_kernel, QueueUse use);

  // `dedicated` is the ring of an interop queue, or null.
  BatchQueue(Gpu& gpu, HardwareQueuePool& pool, const CopyKernel* copy_kernel,
             Signal upload_counter, HardwareQueue* dedicated);
  ~BatchQueue() override;

  Result<v2::Ticket> submit(const v2::Batch& batch) override;
  Result<bool> poll(v2::Ticket ticket) override;
  Result<> wait(v2::Ticket ticket) override;
  Result<> wait_for_uploads(v2::Ticket ticket) override;
  v2::BatchTimes times(v2::Ticket ticket) override { return times_.find(ticket); }
  void* native_handle() override { return is_interop_ ? ring_->handle() : nullptr; }

 private:
  bool has_nothing_to_do(const v2::Batch& batch) const;
  Result<> start(const v2::Batch& batch, Submission& submission);
  Result<> enable_profiling();
  [[gnu::cold]] Failure wait_for_what_started(Submission& submission, Error error);
  void wait_until_done(Submission& submission, v2::Ticket ticket);
  [[gnu::cold]] void look_for_trouble(v2::Ticket ticket, const WaitLimit& limit) const;
  Result<> retire_through(v2::Ticket ticket);
  void release_ring_if_idle();

  Gpu& gpu_;
  HardwareQueuePool& pool_;
  const bool is_interop_;
  HardwareQueue* ring_;  // In use, or used last.
  bool holds_ring_;
  BatchStarter starter_;
  Submissions<Submission> submissions_;
  RecentTimes times_;
};

}  // namespace baton::amdgpu
