#include "tools/report/device_use.h"

#include <algorithm>
#include <cmath>

namespace baton::tools {

void DeviceUse::add(const Trace::Event& event, bool is_in_background) {
  if (!now_) now_ = event.start;
  advance_to(event.start);
  if (event.phase != Trace::Phase::call) return add_device_event(event);

  const OpenCall call = {event.start + event.duration, event.site,
                         is_in_background ? event.call : 0, share_};
  if (is_in_background && (event.call == 0 || !in_background_.emplace(event.call, call).second))
    return;
  by_end_.push(call);
  ++calls_under_way_;
  end_of_all_ = std::max(end_of_all_, call.end);
}

void DeviceUse::add_device_event(const Trace::Event& event) {
  if (last_to_end_ && event.start > busy_until_ && event.call != last_to_end_->call) {
    const std::uint64_t gap = event.start - busy_until_;
    device_.gaps_after_site[last_to_end_->site] += {1, gap, gap, busy_until_, event.site};
    sites_[event.site].totals.idle_before += gap;
  }
  const std::int64_t end = event.start + event.duration;
  if (end >= busy_until_) last_to_end_ = event;
  busy_until_ = std::max(busy_until_, end);
  if (event.phase == Trace::Phase::kernel) in_kernel_until_ = std::max(in_kernel_until_, end);
  end_of_all_ = std::max(end_of_all_, end);

  if (event.is_last_of_call && !in_background_.empty())
    if (const auto found = in_background_.extract(event.call)) close(found.mapped());
}

void DeviceUse::advance_to(std::int64_t time) {
  for (; !by_end_.empty() && by_end_.top().end <= time; by_end_.pop()) {
    const OpenCall& call = by_end_.top();
    pass_time_until(call.end);
    if (call.background_call == 0) {
      close(call);
    } else if (const auto found = in_background_.extract(call.background_call)) {
      close(found.mapped());
    }
  }
  pass_time_until(time);
}

// Nothing starts meanwhile, so kernels come first, then copies that outlast them, then nothing.
void DeviceUse::pass_time_until(std::int64_t time) {
  const std::int64_t start = std::exchange(*now_, time);
  const std::int64_t kernels_end = std::clamp(in_kernel_until_, start, time);
  const std::int64_t copies_end = std::clamp(busy_until_, start, time);
  device_.in_kernels += kernels_end - start;
  device_.only_copying += copies_end - kernels_end;
  const std::int64_t idle = time - copies_end;
  if (calls_under_way_ == 0) {
    device_.idle_between_calls += idle;
  } else {
    device_.idle_in_calls += idle;
    share_ += static_cast<double>(idle) / static_cast<double>(calls_under_way_);
  }
}

void DeviceUse::close(const OpenCall& call) {
  sites_[call.site].totals.overhead += std::llround(share_ - call.share_at_start);
  --calls_under_way_;
}

}  // namespace baton::tools
