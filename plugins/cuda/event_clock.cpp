#include "plugins/cuda/event_clock.h"

#include <algorithm>

namespace baton::cuda {
namespace {

using HostClock = std::chrono::steady_clock;

// In this time, two crystals drift apart by a few microseconds at most.
constexpr std::chrono::milliseconds anchor_life{100};

// Streams may share a hardware channel, so even an idle one can stand behind a long kernel.
constexpr std::chrono::microseconds longest_renewal{50};
constexpr std::chrono::microseconds longest_first_anchor{1000};

}  // namespace

v2::BatchTimes EventClock::read(Submission& submission) {
  if (!context_.driver().elapsed_time.address) return {};
  return try_to_read(submission).value_or(v2::BatchTimes{});
}

Result<v2::BatchTimes> EventClock::try_to_read(Submission& submission) {
  auto& events = submission.phase_edges;
  const Progress& batch = submission.progress;
  const Time now = HostClock::now();
  std::array<Time::duration, std::tuple_size_v<decltype(submission.phase_edges)>> offsets{};
  for (std::size_t i = 1; i < offsets.size(); ++i)
    offsets[i] = std::max(offsets[i - 1], BATON_TRY(time_between(events[0], events[i])));

  bool is_renewed = false;
  if (now >= next_renewal_) {
    next_renewal_ = now + anchor_life;
    is_renewed = try_to_renew_anchor().value_or(false);
  }
  // Without an anchor, the batch is taken to have started as soon as it was submitted.
  const Time estimate =
      anchor_ ? anchor_time_ + BATON_TRY(time_between(anchor_, events[0])) : batch.since;
  const Time start = std::max(std::min(estimate, now - offsets.back()), batch.since);
  if (!anchor_ || (!is_renewed && start != estimate)) {
    // The host's own readings bound this batch, so they know better than the old anchor.
    std::swap(anchor_, events[0]);
    anchor_time_ = start;
  }

  const auto edge = [&](std::size_t index) { return std::min(start + offsets[index], now); };
  v2::BatchTimes times;
  if (batch.uploads != 0) times.uploads = {edge(0), edge(1)};
  if (batch.kernel) times.launch = {edge(1), edge(2)};
  if (batch.downloads != 0) times.downloads = {edge(2), edge(3)};
  return times;
}

// False if that took too long to tell when the stream reached the event.
Result<bool> EventClock::try_to_renew_anchor() {
  const Driver& driver = context_.driver();
  if (!idle_stream_) idle_stream_ = BATON_TRY(create_stream(context_));
  BATON_TRY(create_if_absent(context_, next_anchor_, EventUse::timing));

  const Time before = HostClock::now();
  BATON_TRY(context_.call(driver.record_event, next_anchor_.get(), idle_stream_.get()));
  for (;;) {
    const Status status = driver.query_event(next_anchor_.get());
    const auto taken = HostClock::now() - before;
    if (taken > (anchor_ ? longest_renewal : longest_first_anchor)) return false;
    if (status == api::error_not_ready) continue;
    BATON_TRY(context_.check(status, driver.query_event.name));
    std::swap(anchor_, next_anchor_);
    anchor_time_ = before + taken / 2;
    return true;
  }
}

// Negative if the end came first.
Result<HostClock::duration> EventClock::time_between(const Event& start, const Event& end) {
  float milliseconds = 0;
  BATON_TRY(context_.call(context_.driver().elapsed_time, &milliseconds, start.get(), end.get()));
  return std::chrono::round<HostClock::duration>(
      std::chrono::duration<double, std::milli>(milliseconds));
}

}  // namespace baton::cuda
