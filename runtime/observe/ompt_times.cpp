#include "runtime/observe/ompt_times.h"

#include <algorithm>

namespace baton::observe::ompt {
namespace {

// A copy between devices is an upload, and before that a download if it goes through the host.
bool is_part_of(const TimedPhase& phase, const Operation& operation) {
  switch (phase.kind) {
    case TimedPhase::Kind::upload:
      return operation.kind == Operation::Kind::upload || operation.peer;
    case TimedPhase::Kind::kernel:
      return operation.kind == Operation::Kind::launch;
    case TimedPhase::Kind::download:
      return operation.kind == Operation::Kind::download;
  }
  return false;
}

std::optional<v2::Interval> span_of(std::span<const TimedPhase> phases,
                                    const Operation& operation) {
  std::optional<v2::Interval> whole;
  for (const TimedPhase& phase : phases)
    if (phase.time && is_part_of(phase, operation))
      whole = v2::Interval{whole ? whole->start : phase.time->start, phase.time->end};
  return whole;
}

}  // namespace

void share_out_times(Operations operations, std::size_t enclosing, v2::Interval on_host,
                     std::span<const TimedPhase> phases, ReusedList<v2::Interval>& times) {
  times.clear();
  if (std::ranges::none_of(phases, [](const auto& phase) { return phase.time.has_value(); })) {
    for (std::size_t i = 0; i < operations.size(); ++i)
      times.push_back({i <= enclosing ? on_host.start : on_host.end,
                       i < enclosing ? on_host.start : on_host.end});
    return;
  }

  const auto weight = [](const Operation& each) {
    return static_cast<double>(std::max<std::size_t>(each.size, 1));
  };
  Time reached = on_host.start;
  while (!operations.empty()) {
    const auto is_other = [&](const Operation& each) { return each.kind != operations[0].kind; };
    const Operations alike(operations.begin(), std::ranges::find_if(operations, is_other));
    operations = operations.subspan(alike.size());

    const v2::Interval whole = span_of(phases, alike[0]).value_or(v2::Interval{reached, reached});
    const Time start = reached = std::clamp(whole.start, reached, on_host.end);
    const Time::duration length = std::clamp(whole.end, start, on_host.end) - start;
    double total = 0;
    for (const Operation& each : alike) total += weight(each);
    double so_far = 0;
    for (const Operation& each : alike) {
      so_far += weight(each);
      const Time end = start + std::chrono::round<Time::duration>(length * (so_far / total));
      times.push_back({std::exchange(reached, end), end});
    }
  }
}

}  // namespace baton::observe::ompt
