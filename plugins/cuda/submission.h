// One batch in flight, with the events that mark points of it in its stream.
//
// Most batches are the last in their stream for as long as they run, and the stream's end is
// theirs. So a batch's own end is recorded only on demand: by the queue's user before the next
// batch enters the stream, or by any thread that needs it as an event.
#pragma once

#include <array>

#include "plugins/cuda/handles.h"
#include "plugins/cuda/waiting.h"

namespace baton::cuda {

class Submission {
 public:
  static Result<std::shared_ptr<Submission>> create(Context& context, StreamHandle stream);
  Submission(Context& context, StreamHandle stream) : context_(context), stream_(stream) {}

  // Creates the events that the batch needs, before any of it starts. Nobody else may hold this.
  Result<> begin(const v2::Batch& batch);

  // Any thread may call this. Null if the batch has been retired.
  Result<EventHandle> end_event();

  // Null if the batch has no mark, or if its end serves as one.
  EventHandle upload_event() const { return marks_launch_ ? uploaded_.get() : nullptr; }

  void retire();

  // Whoever holds the submission may read these.
  Progress progress;
  bool is_timed = false;

  // Of a timed batch: before the uploads, the launch and the downloads, and after them.
  std::array<Event, 4> phase_edges;

 private:
  enum class End : std::uint8_t { unrecorded, recorded, retired };

  Context& context_;
  const StreamHandle stream_;
  Event uploaded_;
  bool marks_launch_ = false;

  std::mutex end_mutex_;
  Event end_event_;
  End end_ = End::retired;
};

}  // namespace baton::cuda
