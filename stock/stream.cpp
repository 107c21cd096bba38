#include "stock/stream.h"

#include <algorithm>

#include "stock/stock_image.h"

namespace baton::rtl {

void Stream::upload(void* device, const void* host, std::size_t size, std::size_t dead_bytes) {
  latest_ = {byte_address(device)};
  if (size > 0) recorder_.upload(device, host, size, dead_bytes);
}

void Stream::download(void* host, const void* device, std::size_t size) {
  latest_ = {byte_address(device), host, size};
  if (size > 0) recorder_.download(host, device, size);
}

Result<> Stream::launch(const LaunchCall& call) {
  const KernelPlan& plan = *BATON_TRY(call.kernel->wait_for_plan());
  Launch shape;
  if (!context_.properties().runs_host_code)
    BATON_TRY(shape_region(plan.traits, *call.construct, context_.info(), context_.properties(),
                           context_.settings().launch, shape));

  // Events are looked at again: a thread that finds a pointer attached does not wait for that copy.
  used_addresses_.clear();
  for (Event* event : events_) {
    const Event::Copy copy = event->latest();
    wait_unless_own(copy.end);
    used_addresses_.push_back(copy.device_address);
  }
  const Mark end = BATON_TRY(record_launch(plan, shape, call));
  if (context_.info().runs_in_submit) return {};

  for (const void* base : std::span(call.bases, call.construct->count))
    used_addresses_.push_back(byte_address(base));
  std::ranges::sort(used_addresses_);
  board_.announce(end, used_addresses_);
  return {};
}

// Stock does not say which launches have a teams construct, so where an image keeps reduction
// scratch all of them take turns.
Result<Mark> Stream::record_launch(const KernelPlan& plan, const Launch& shape,
                                   const LaunchCall& call) {
  if (!plan.shared_reduction_scratch) return recorder_.launch(plan, shape, call);
  const std::lock_guard turn(*plan.shared_reduction_scratch);
  Mark& previous = call.kernel->image.latest_scratch_user;
  wait_unless_own(previous);
  previous = BATON_TRY(recorder_.launch(plan, shape, call));
  return previous;
}

void Stream::record(Event& event) {
  // The event is about to forget the earlier copy, so those who wait for it rely on this one.
  wait_for(event);
  if (latest_.size > 0) wait_for_other_holders();
  event.set({recorder_.mark_mapped_copy(), latest_.device});
}

// Stock records an event after a download only if it is the mapping's last copy-back.
void Stream::wait_for_other_holders() {
  board_.wait_for_users(latest_.device, recorder_);
  // Another thread may have submitted the download too early. A repeat in one batch costs nothing.
  recorder_.download(latest_.host, latest_.device, latest_.size);
}

void Stream::wait_for(Event& event) {
  wait_unless_own(event.latest().end);
  if (events_.empty() || events_.back() != &event) events_.push_back(&event);
}

void Stream::wait_unless_own(Mark mark) {
  if (mark.recorder != &recorder_) mark.wait();
}

void Stream::wait() {
  recorder_.wait();
  forget_construct();
}

bool Stream::poll() {
  if (!recorder_.poll()) return false;
  forget_construct();
  return true;
}

void Stream::forget_construct() {
  events_.clear();
  latest_ = {};
}

}  // namespace baton::rtl
