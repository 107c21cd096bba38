#include "plugins/cuda/submission.h"

namespace baton::cuda {

Result<std::shared_ptr<Submission>> Submission::create(Context& context, StreamHandle stream) {
  auto submission = std::make_shared<Submission>(context, stream);
  BATON_TRY(create_if_absent(context, submission->end_event_, EventUse::waiting));
  return submission;
}

Result<> Submission::begin(const v2::Batch& batch) {
  marks_launch_ =
      batch.marks_uploads && batch.launch && !(batch.uploads.empty() && batch.fills.empty());
  if (marks_launch_) BATON_TRY(create_if_absent(context_, uploaded_, EventUse::waiting));
  is_timed = batch.records_times;
  if (is_timed)
    for (Event& edge : phase_edges) BATON_TRY(create_if_absent(context_, edge, EventUse::timing));
  progress = {};
  if (is_timed || context_.wait_limit().count() != 0)
    progress.since = std::chrono::steady_clock::now();
  end_ = End::unrecorded;
  return {};
}

Result<EventHandle> Submission::end_event() {
  const std::lock_guard lock(end_mutex_);
  if (end_ == End::retired) return nullptr;
  if (end_ == End::unrecorded)
    BATON_TRY(context_.call(context_.driver().record_event, end_event_.get(), stream_));
  end_ = End::recorded;
  return end_event_.get();
}

void Submission::retire() {
  const std::lock_guard lock(end_mutex_);
  end_ = End::retired;
}

}  // namespace baton::cuda
