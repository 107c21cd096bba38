#include "plugins/cuda/queue.h"

#include <algorithm>

namespace baton::cuda {

Result<std::unique_ptr<v2::Queue>> CudaQueue::create(Context& context) {
  BATON_TRY(context.enter());
  return std::make_unique<CudaQueue>(context, BATON_TRY(create_stream(context)));
}

CudaQueue::~CudaQueue() { static_cast<void>(wait(submissions_.latest())); }

Result<v2::Ticket> CudaQueue::submit(const v2::Batch& batch) {
  BATON_TRY(context_.enter());
  if (batch.launch) BATON_TRY(starter_.prepare(*batch.launch));
  if (submissions_.is_full()) BATON_TRY(wait(submissions_.oldest()));
  auto submission = submissions_.take_spare();
  if (!submission) submission = BATON_TRY(Submission::create(context_, stream_.get()));

  if (auto started = start(batch, *submission); !started) [[unlikely]] {
    submissions_.keep_spare(std::move(submission));
    return Failure(std::move(started.error()));
  }
  return submissions_.add(std::move(submission));
}

Result<> CudaQueue::start(const v2::Batch& batch, Submission& submission) {
  BATON_TRY(submission.begin(batch));
  // From here on, the stream's end is no longer that of the batch before this one.
  if (const auto in_flight = submissions_.in_flight(); !in_flight.empty())
    BATON_TRY(in_flight.back()->end_event());
  for (const v2::Predecessor& predecessor : batch.after) BATON_TRY(follow(predecessor));
  auto started = starter_.start(batch, submission);
  if (!started) [[unlikely]]
    return wait_for_what_started(submission.progress, std::move(started.error()));
  return {};
}

// The stream takes what the event holds during the call, so the event may be recorded again later.
Result<> CudaQueue::follow(const v2::Predecessor& predecessor) {
  const auto held =
      static_cast<CudaQueue*>(predecessor.queue)->submissions_.hold(predecessor.ticket);
  const EventHandle end = held ? BATON_TRY(held->end_event()) : nullptr;
  if (!end) return {};
  return context_.call(context_.driver().make_stream_follow, stream_.get(), end, 0U);
}

// The caller will take the batch's memory back, so the part that started must finish. Uploads that
// have finished can be repeated; a kernel or a download cannot.
Failure CudaQueue::wait_for_what_started(const Progress& started, Error error) {
  const bool is_repeatable = !started.kernel && started.downloads == 0;
  if (is_repeatable && started.uploads == 0) return Failure(std::move(error));
  const bool has_finished = lose_if_failed(context_, context_.enter()) &&
                            wait_until_reached(context_, {stream_.get()}, started);
  return has_finished && is_repeatable ? Failure(std::move(error))
                                       : without_retry(std::move(error));
}

Result<bool> CudaQueue::poll(v2::Ticket ticket) {
  const auto unretired = submissions_.through(ticket);
  if (unretired.empty()) return true;
  const Progress& batch = unretired.back()->progress;
  const StreamPoint end = BATON_TRY(enter_and_find_end(ticket, /*needs_event=*/false));
  if (!BATON_TRY(has_reached(context_, end, batch))) return false;

  // The driver promises to write a kernel's printf output only when the host synchronizes.
  const auto may_have_printed = [](const auto& submission) {
    return submission->progress.kernel && submission->progress.kernel->may_print;
  };
  if (std::ranges::any_of(unretired, may_have_printed))
    BATON_TRY(wait_until_reached(context_, end, batch));
  retire_through(ticket);
  return true;
}

// How cuStreamSynchronize waits is a flag of the context, which is not ours alone to change. An
// event has a flag of its own, so a wait that should sleep is for an event.
Result<> CudaQueue::wait(v2::Ticket ticket) {
  const auto unretired = submissions_.through(ticket);
  if (unretired.empty()) return {};
  const StreamPoint end = BATON_TRY(enter_and_find_end(ticket, context_.policy().waits_sleep));
  BATON_TRY(wait_until_reached(context_, end, unretired.back()->progress));
  retire_through(ticket);
  return {};
}

// For a batch in flight.
Result<StreamPoint> CudaQueue::enter_and_find_end(v2::Ticket ticket, bool needs_event) {
  BATON_TRY(lose_if_failed(context_, context_.enter()));
  if (ticket >= submissions_.latest() && !needs_event) return StreamPoint{.stream = stream_.get()};
  auto event = submissions_.through(ticket).back()->end_event();
  if (!event) return context_.lose(without_retry(std::move(event.error())).value());
  return StreamPoint{.event = *event};
}

void CudaQueue::retire_through(v2::Ticket ticket) {
  submissions_.retire_through(ticket, [&](v2::Ticket own, Submission& submission) {
    if (submission.is_timed) times_.keep(own, clock_.read(submission));
    submission.retire();
  });
}

Result<> CudaQueue::wait_for_uploads(v2::Ticket ticket) {
  const auto submission = submissions_.hold(ticket);
  if (!submission || submission->progress.uploads == 0) return {};
  BATON_TRY(lose_if_failed(context_, context_.enter()));
  EventHandle uploaded = submission->upload_event();
  if (!uploaded) uploaded = BATON_TRY(submission->end_event());
  if (!uploaded) return {};
  return wait_until_reached(context_, {.event = uploaded}, submission->progress);
}

}  // namespace baton::cuda
