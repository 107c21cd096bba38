#include "plugins/amdgpu/profiling.h"

#include <algorithm>

namespace baton::amdgpu {
namespace {

using HostClock = std::chrono::steady_clock;

// The driver's conversion from the GPU's clock is good to a few microseconds.
constexpr std::chrono::microseconds conversion_tolerance{100};

// One moment on the driver's clock and on the host's, which differ by the time spent suspended.
struct PairedReading {
  std::uint64_t ticks = 0;
  HostClock::time_point time;
  HostClock::duration uncertainty = HostClock::duration::max();
};

// The best of a few, since the thread may lose its core between the two clocks.
std::optional<PairedReading> read_both_clocks(const Driver& driver) {
  constexpr int attempts = 3;
  PairedReading best;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    std::uint64_t ticks = 0;
    const auto before = HostClock::now();
    if (driver.hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &ticks) != HSA_STATUS_SUCCESS)
      return std::nullopt;
    const auto half = (HostClock::now() - before) / 2;
    if (half < best.uncertainty) best = {ticks, before + half, half};
  }
  return best;
}

struct Ticks {
  std::uint64_t start, end;
};

std::optional<Ticks> read_ticks(const Gpu& gpu, const Submission::Step& step) {
  if (step.is_engine_copy) {
    hsa_amd_profiling_async_copy_time_t time{};
    if (gpu.driver.hsa_amd_profiling_get_async_copy_time(step.signal, &time) != HSA_STATUS_SUCCESS)
      return std::nullopt;
    return Ticks{time.start, time.end};
  }
  hsa_amd_profiling_dispatch_time_t time{};
  if (gpu.driver.hsa_amd_profiling_get_dispatch_time(gpu.agent.handle, step.signal, &time) !=
      HSA_STATUS_SUCCESS)
    return std::nullopt;
  return Ticks{time.start, time.end};
}

}  // namespace

// The driver reports success even for a signal whose ticks are stale, and has been seen to end a
// copy before it began. So a step counts only if it fits between the submission and now, and a
// phase only if all its steps count.
v2::BatchTimes read_times(const Gpu& gpu, const Submission& submission) {
  const auto now = read_both_clocks(gpu.driver);
  if (!now || gpu.driver.ticks_per_second() == 0) return {};
  const HostClock::time_point earliest = *submission.timed_from;
  const auto seconds_ago = [&](std::uint64_t ticks) {
    return std::chrono::duration<double>(static_cast<std::int64_t>(now->ticks - ticks)) /
           static_cast<double>(gpu.driver.ticks_per_second());
  };
  const auto to_host = [&](std::uint64_t ticks) {
    const auto ago = std::chrono::duration_cast<HostClock::duration>(seconds_ago(ticks));
    return std::clamp(now->time - ago, earliest, now->time);
  };
  const auto slack = now->uncertainty + conversion_tolerance;

  const auto read_phase = [&](Phase phase) -> std::optional<v2::Interval> {
    std::optional<Ticks> whole;
    for (const Submission::Step& step : submission.steps) {
      if (step.phase != phase) continue;
      const auto ticks = read_ticks(gpu, step);
      if (!ticks || ticks->end < ticks->start || seconds_ago(ticks->end) < -slack ||
          seconds_ago(ticks->start) > now->time - earliest + slack)
        return std::nullopt;
      whole = whole ? Ticks{std::min(whole->start, ticks->start), std::max(whole->end, ticks->end)}
                    : *ticks;
    }
    if (!whole) return std::nullopt;
    return v2::Interval{to_host(whole->start), to_host(whole->end)};
  };
  return {read_phase(Phase::uploads), read_phase(Phase::launch), read_phase(Phase::downloads)};
}

}  // namespace baton::amdgpu
