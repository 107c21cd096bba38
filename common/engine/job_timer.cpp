#include "common/engine/job_timer.h"

#include <algorithm>

namespace baton {
namespace {

template <class Piece>
std::size_t bytes_in(std::span<const Piece> pieces) {
  std::size_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.size;
  return bytes;
}

}  // namespace

void keep_in_order(v2::BatchTimes& times, std::chrono::steady_clock::time_point& busy_until) {
  for (auto* phase : {&times.uploads, &times.launch, &times.downloads}) {
    if (!*phase) continue;
    v2::Interval& time = **phase;
    time.start = std::max(time.start, busy_until);
    busy_until = time.end = std::max(time.end, time.start);
  }
}

void JobTimer::clear() {
  pending_.clear();
  phases_.clear();
  lane.reset();
}

void JobTimer::submitted(const v2::Batch& batch, v2::Ticket ticket) {
  pending_.push_back({ticket, bytes_in(batch.uploads) + bytes_in(batch.fills),
                      batch.launch != nullptr, bytes_in(batch.downloads)});
}

void JobTimer::all_completed(v2::Queue& queue) {
  using enum TimedPhase::Kind;
  for (const Pending& batch : pending_) {
    v2::BatchTimes times = queue.times(batch.ticket);
    keep_in_order(times, busy_until_);
    if (batch.upload_bytes > 0) phases_.push_back({upload, batch.upload_bytes, times.uploads});
    if (batch.has_launch) phases_.push_back({kernel, 0, times.launch});
    if (batch.download_bytes > 0)
      phases_.push_back({download, batch.download_bytes, times.downloads});
  }
  pending_.clear();
}

void JobTimer::ran(const v2::Batch& batch, v2::Ticket ticket, v2::Queue& queue) {
  submitted(batch, ticket);
  const std::size_t count = phases_.size();
  all_completed(queue);
  if (count == 0 || count == phases_.size()) return;
  TimedPhase& earlier = phases_[count - 1];
  const TimedPhase& latest = phases_[count];
  if (earlier.kind != latest.kind) return;
  earlier.bytes += latest.bytes;
  if (earlier.time && latest.time) earlier.time->end = latest.time->end;
  phases_.pop_back();
}

}  // namespace baton
