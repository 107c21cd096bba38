#include "common/engine/job.h"

#include <algorithm>
#include <cstring>

namespace baton {

namespace {

void list_direct_copies(const Job& job, std::vector<Copy>& uploads, std::vector<Copy>& downloads) {
  uploads.clear();
  downloads.clear();
  for (const Transfer& each : job.uploads)
    uploads.push_back({each.device, each.host, each.size, Route::pageable});
  for (const Transfer& each : job.downloads)
    downloads.push_back({each.host, each.device, each.size, Route::pageable});
}

}  // namespace

void Job::keep_transfers(Kept& kept) const {
  kept.uploads = uploads;
  kept.downloads = downloads;
  if (context_.info().runs_in_submit)
    list_direct_copies(*this, kept.upload_copies, kept.download_copies);
}

void Job::fill_from(const Kept& kept) {
  uploads = kept.uploads;
  downloads = kept.downloads;
}

[[gnu::flatten]] Result<> Job::start_listed(Blocking blocking) {
  if (!queue_) [[unlikely]]
    BATON_TRY(ended_if_failed(create_queue()));
  if (!runs_on_caller_) return ended_if_failed(start_in_background(blocking));
  list_direct_copies(*this, upload_plan_.copies, download_plan_.copies);
  uploads.clear();
  downloads.clear();
  return run_on_caller(upload_plan_.copies, download_plan_.copies);
}

Result<bool> Job::poll() {
  if (!in_flight_) return true;
  const auto completed = queue_->poll(ticket_);
  if (completed && !*completed) return false;
  BATON_TRY(ended_if_failed(completed ? retire_batch() : Failure(completed.error())));
  return !in_flight_;
}

Result<> Job::wait() {
  while (in_flight_) {
    ++costs_.waits;
    BATON_TRY(ended_if_failed(queue_->wait(ticket_)));
    BATON_TRY(ended_if_failed(retire_batch()));
  }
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

Result<> Job::copy_and_wait(std::span<const Copy> copies, v2::Device& source) {
  if (!queue_) BATON_TRY(create_queue());
  costs_ = {.waits = 1};
  upload_plan_.copies.assign(copies.begin(), copies.end());
  for (Copy& copy : upload_plan_.copies) copy.route = Route::device;
  BATON_TRY(ended_if_failed(submit({.uploads = upload_plan_.copies, .source_device = &source})));
  return ended_if_failed(queue_->wait(ticket_));
}

[[gnu::noinline]] Result<> Job::create_queue() {
  queue_ = BATON_TRY(context_.create_queue(QueueUse::batches));
  runs_on_caller_ = context_.info().runs_in_submit;
  return {};
}

[[gnu::noinline]] Result<> Job::start_in_background(Blocking blocking) {
  // A driver that has shut down may have unmapped the staging memory, so ask it before writing.
  if (DeviceContext::driver_may_be_gone()) [[unlikely]] {
    BATON_TRY(queue_->submit_and_wait({}));
  }
  in_flight_ = true;
  context_.jobs_in_flight().fetch_add(1, std::memory_order_relaxed);
  host_access_.choose(uploads, downloads, blocking);
  // Downloads start after all uploads have finished, so both use the same staging.
  const std::size_t needed = std::max(staging_needed(uploads), staging_needed(downloads));
  staging_size_ = std::min(needed, context_.settings().thresholds.staging_bytes);
  uses_halves_ = needed > staging_size_;
  if (staging_size_ > 0)
    staging_block_ = BATON_TRY(context_.memory(MemoryKind::pinned).allocate(staging_size_));
  next_upload_ = next_download_ = {};
  stage_uploads();
  return submit_next_batch();
}

std::span<std::byte> Job::next_staging() const {
  if (!uses_halves_) return {staging_block_.address, staging_size_};
  const std::size_t half = staging_size_ / 2;
  return {staging_block_.address + batches_submitted_ % 2 * half, half};
}

void Job::stage_uploads() {
  plan_phase(Direction::upload, uploads, {next_staging(), kernel_copy_bytes(Direction::upload)},
             next_upload_, upload_plan_);
  for (const auto& piece : upload_plan_.staged) {
    std::memcpy(piece.staging, piece.host, piece.size);
    costs_.staged_bytes += piece.size;
  }
}

// All threads share an AMD GPU's copy engine, and it works in order. A download that waited there
// for its kernel would hold up theirs, for ever if the kernel in turn waits for one of them. So
// downloads behind a launch take the copy kernel, or if they are large, a later batch.
void Job::plan_downloads() {
  const bool would_block_engine = launch.kernel && context_.properties().waiting_copy_blocks_engine;
  if (would_block_engine && !may_copy_by_kernel()) {
    std::size_t bytes = 0;
    for (const Transfer& each : downloads) bytes += each.size;
    if (bytes > max_engine_bytes_behind_kernel) return;
  }
  const std::size_t by_kernel = would_block_engine && may_copy_by_kernel()
                                    ? SIZE_MAX
                                    : kernel_copy_bytes(Direction::download);
  plan_phase(Direction::download, downloads, {next_staging(), by_kernel}, next_download_,
             download_plan_);
}

Result<> Job::submit_next_batch() {
  const bool ends_uploads = next_upload_.transfer == uploads.size();
  v2::Batch batch{.uploads = upload_plan_.copies};
  download_plan_.clear();
  if (ends_uploads) {
    plan_downloads();
    batch.launch = launch.kernel ? &launch : nullptr;
    batch.downloads = download_plan_.copies;
  }
  for (const auto phase : {batch.uploads, batch.downloads})
    costs_.waits += std::ranges::count(phase, Route::pageable, &Copy::route);
  BATON_TRY(submit(batch));
  ++batches_submitted_;
  if (batch.launch) launch.kernel = nullptr;
  upload_plan_.clear();
  if (!ends_uploads) stage_uploads();
  return {};
}

Result<> Job::submit(const v2::Batch& batch) {
  ticket_ = BATON_TRY(context_.retry_after_trim([&] { return queue_->submit(batch); }));
  return {};
}

Result<> Job::retire_batch() {
  if (upload_plan_.copies.empty() && next_download_.transfer == downloads.size()) {
    unstage(download_plan_.staged);
    end();
    return {};
  }
  arrived_ = download_plan_.staged;
  BATON_TRY(submit_next_batch());
  unstage(arrived_);
  return {};
}

void Job::unstage(std::span<const PhasePlan::Staged> pieces) {
  for (const auto& piece : pieces) {
    std::memcpy(piece.host, piece.staging, piece.size);
    costs_.staged_bytes += piece.size;
  }
}

Result<> Job::ended_if_failed(Result<> result) {
  if (!result) [[unlikely]] {
    // Part of the batch may still be running, so its staging and its queue are never used again.
    if (result.error().kind != ErrorKind::out_of_resources) {
      staging_block_ = {};
      static_cast<void>(queue_.release());
      runs_on_caller_ = false;
    }
    end();
  }
  return result;
}

bool Job::may_copy_by_kernel() const {
  return context_.routes().kernel && context_.settings().copy_mode != CopyMode::engine;
}

std::size_t Job::kernel_copy_bytes(Direction direction) const {
  const Settings& settings = context_.settings();
  if (!may_copy_by_kernel()) return 0;
  if (settings.copy_mode == CopyMode::kernel) return SIZE_MAX;
  const bool busy = context_.jobs_in_flight().load(std::memory_order_relaxed) > 1;
  const Thresholds& thresholds = settings.thresholds;
  return busy && direction == Direction::download
             ? std::max(thresholds.busy_kernel_copy_bytes, thresholds.kernel_copy_bytes)
             : thresholds.kernel_copy_bytes;
}

[[gnu::noinline]] void Job::end() {
  host_access_.release();
  if (staging_block_.address)
    context_.memory(MemoryKind::pinned).release(std::exchange(staging_block_, {}));
  if (std::exchange(in_flight_, false))
    context_.jobs_in_flight().fetch_sub(1, std::memory_order_relaxed);
  uploads.clear();
  downloads.clear();
  launch.kernel = nullptr;
}

}  // namespace baton
