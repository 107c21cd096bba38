#include "common/engine/job.h"

#include <algorithm>

namespace baton {

[[gnu::flatten]] Result<> Job::start(Blocking blocking) {
  costs_ = {};
  if (empty()) return {};
  return ended_if_failed(start_on_queue(blocking));
}

Result<> Job::start_on_queue(Blocking blocking) {
  if (!queue_) queue_ = BATON_TRY(context_.create_queue(QueueUse::batches));
  if (!context_.info().runs_in_submit) return start_in_background(blocking);
  if (timer) [[unlikely]]
    return run_timed_on_caller();
  return run_on_caller([&](const v2::Batch& batch) { return queue_->submit(batch); });
}

Result<> Job::start_in(const Succession& succession) {
  costs_ = {};
  if (empty() && succession.ahead.empty()) return {};
  BATON_TRY(ended_if_failed(succession.lane->open(context_)));
  lane_ = succession.lane;
  if (timer) timer->lane = lane_->number();
  return ended_if_failed(start_in_background(Blocking::forbidden, succession));
}

Result<bool> Job::poll() {
  if (!in_flight_) return true;
  const auto completed = queue().poll(ticket_);
  if (completed && !*completed) return false;
  BATON_TRY(ended_if_failed(completed ? follow_completed_batch() : Failure(completed.error())));
  return !in_flight_;
}

Result<> Job::wait_for_batch() {
  ++costs_.waits;
  BATON_TRY(ended_if_failed(queue().wait(ticket_)));
  return ended_if_failed(follow_completed_batch());
}

Result<> Job::wait() {
  while (in_flight_) BATON_TRY(wait_for_batch());
  return {};
}

Result<> Job::start_and_wait() {
  BATON_TRY(start());
  return wait();
}

Result<> Job::upload_and_wait(void* device, const void* host, std::size_t size) {
  if (size > 0) uploads.push_back({byte_address(device), byte_address(host), size});
  return start_and_wait();
}

Result<> Job::download_and_wait(void* host, const void* device, std::size_t size) {
  if (size > 0) downloads.push_back({byte_address(device), byte_address(host), size});
  return start_and_wait();
}

Result<> Job::fill_and_wait(const v2::Fill& fill) { return submit_and_wait({.fills = {&fill, 1}}); }

Result<> Job::copy_and_wait(std::span<const Copy> copies, v2::Device& source) {
  std::vector routed(copies.begin(), copies.end());
  for (Copy& copy : routed) copy.route = Route::device;
  return submit_and_wait({.uploads = routed, .source_device = &source});
}

Result<> Job::submit_and_wait(v2::Batch batch) {
  if (!queue_) queue_ = BATON_TRY(context_.create_queue(QueueUse::batches));
  costs_ = {.waits = 1};
  BATON_TRY(ended_if_failed(submit(batch)));
  BATON_TRY(ended_if_failed(queue_->wait(ticket_)));
  if (timer) timer->all_completed(*queue_);
  end();
  return {};
}

// Such a device has completed each batch when `submit` returns, so it needs no plan. Each phase is
// a batch, since the listener comes between them.
template <class Run>
Result<> Job::run_on_caller(Run run_batch) {
  ReusedList<Copy>& copies = copies_on_caller_;
  v2::Batch& batch = batch_on_caller_;
  const auto run_phase = [&](auto& phase, const auto& work) {
    phase = work;
    auto result = run_batch(batch);
    phase = {};
    return result;
  };
  if (!uploads.empty()) {
    for (const Transfer& each : uploads)
      copies.push_back({each.device, each.host, each.size, Route::pageable});
    BATON_TRY(run_phase(batch.uploads, copies));
  }

  if (listener) listener->uploads_started({}, false);
  if (launch.kernel) BATON_TRY(run_phase(batch.launch, &launch));

  if (!downloads.empty()) {
    copies.clear();
    const auto unwanted = unwanted_downloads();
    for (const Transfer& each : downloads)
      if (!lies_in(unwanted, each.host))
        copies.push_back({each.host, each.device, each.size, Route::pageable});
    if (!copies.empty()) BATON_TRY(run_phase(batch.downloads, copies));
  }
  end();
  return {};
}

[[gnu::noinline]] Result<> Job::run_timed_on_caller() {
  return run_on_caller([&](v2::Batch batch) -> Result<> {
    batch.records_times = true;
    timer->ran(batch, BATON_TRY(queue_->submit(batch)), *queue_);
    return {};
  });
}

[[gnu::noinline]] Result<> Job::start_in_background(Blocking blocking,
                                                    const Succession& succession) {
  // A driver that has shut down may have unmapped the staging memory, so ask it before writing.
  if (DeviceContext::driver_may_be_gone()) [[unlikely]]
    BATON_TRY(queue().submit_and_wait({}));
  in_flight_ = true;
  context_.jobs_in_flight().fetch_add(1, std::memory_order_relaxed);
  BATON_TRY(series_.begin(uploads, launch.kernel ? &launch : nullptr, downloads,
                          {blocking, succession.is_chained, !succession.ahead.empty()}));
  return submit_next_batch(succession.after);
}

Result<> Job::submit_next_batch(std::span<const v2::Predecessor> after) {
  const auto count_pageable = [](std::span<const Copy> copies) {
    return std::ranges::count(copies, Route::pageable, &Copy::route);
  };
  v2::Batch batch = series_.next();
  batch.after = after;
  const std::size_t blocking_downloads = count_pageable(batch.downloads);
  costs_.waits += count_pageable(batch.uploads) + blocking_downloads;
  if (!listener || !batch.launch) {
    BATON_TRY(submit(batch));
  } else {
    // The driver waits for the kernel inside a pageable download, so the listener comes first.
    v2::Batch rest = {.downloads = batch.downloads};
    if (blocking_downloads > 0) batch.downloads = {};
    batch.marks_uploads = !batch.uploads.empty();
    BATON_TRY(submit(batch));
    listener->uploads_started({batch.marks_uploads ? &queue() : nullptr, ticket_},
                              series_.downloads_directly());
    // The kernel is under way, and out_of_resources would say that nothing has started.
    if (auto submitted = blocking_downloads > 0 ? submit(rest) : Result<>(); !submitted) {
      Error error = std::move(submitted.error());
      if (error.kind == ErrorKind::out_of_resources) error.kind = ErrorKind::other;
      return Failure(std::move(error));
    }
  }
  series_.stage_meanwhile();
  costs_.staged_bytes = series_.staged_bytes();
  return {};
}

Result<> Job::submit(v2::Batch& batch) {
  batch.records_times = timer != nullptr;
  ticket_ = BATON_TRY(context_.retry_after_trim([&] { return queue().submit(batch); }));
  if (timer) timer->submitted(batch, ticket_);
  return {};
}

Result<> Job::follow_completed_batch() {
  if (timer) timer->all_completed(queue());
  if (series_.has_next()) return submit_next_batch();
  series_.deliver(unwanted_downloads());
  costs_.staged_bytes = series_.staged_bytes();
  end();
  return {};
}

std::span<const HostRange> Job::unwanted_downloads() const {
  if (!listener || downloads.empty()) return {};
  return listener->unwanted_downloads();
}

Result<> Job::ended_if_failed(Result<> result) {
  if (!result) [[unlikely]] {
    // If part of the batch may still be running, its queue is never used again.
    const bool is_device_done = result.error().kind == ErrorKind::out_of_resources;
    if (!is_device_done) static_cast<void>(queue_.release());
    end(is_device_done);
  }
  return result;
}

void Job::end(bool is_device_done) {
  if (std::exchange(in_flight_, false)) {
    series_.end(is_device_done);
    context_.jobs_in_flight().fetch_sub(1, std::memory_order_relaxed);
  }
  uploads.clear();
  downloads.clear();
  copies_on_caller_.clear();
  launch.kernel = nullptr;
  listener = nullptr;
  timer = nullptr;
  lane_ = nullptr;
}

}  // namespace baton
