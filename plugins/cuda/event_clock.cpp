#include "plugins/cuda/event_clock.h"

#include <algorithm>

namespace baton::cuda {
namespace {

using HostClock = std::chrono::steady_clock;

// Streams may share a hardware channel, so even an idle one can stand behind a long kernel.
constexpr std::chrono::milliseconds longest_wait_for_now{1};

}  // namespace

v2::BatchTimes EventClock::read(const Submission& submission) {
  const auto& elapsed_time = context_.driver().elapsed_time;
  if (!elapsed_time.address) return {};
  const auto now = record_now();
  if (!now) return {};

  const Progress& batch = submission.progress;
  std::array<HostClock::time_point, std::tuple_size_v<decltype(submission.phase_edges)>> edges;
  HostClock::time_point earliest = batch.since;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    float milliseconds = 0;
    if (!context_.call(elapsed_time, &milliseconds, submission.phase_edges[i].get(), now_.get()))
      return {};
    const auto ago = std::chrono::duration_cast<HostClock::duration>(
        std::chrono::duration<double, std::milli>(milliseconds));
    earliest = edges[i] = std::clamp(*now - ago, earliest, *now);
  }

  v2::BatchTimes times;
  if (batch.uploads != 0) times.uploads = {edges[0], edges[1]};
  if (batch.kernel) times.launch = {edges[1], edges[2]};
  if (batch.downloads != 0) times.downloads = {edges[2], edges[3]};
  return times;
}

Result<HostClock::time_point> EventClock::record_now() {
  const Driver& driver = context_.driver();
  if (!idle_stream_) idle_stream_ = BATON_TRY(create_stream(context_));
  BATON_TRY(create_if_absent(context_, now_, EventUse::timing));

  const auto before = HostClock::now();
  BATON_TRY(context_.call(driver.record_event, now_.get(), idle_stream_.get()));
  Status status = driver.query_event(now_.get());
  while (status == api::error_not_ready && HostClock::now() - before < longest_wait_for_now)
    status = driver.query_event(now_.get());
  BATON_TRY(context_.check(status, driver.query_event.name));
  return before + (HostClock::now() - before) / 2;
}

}  // namespace baton::cuda
