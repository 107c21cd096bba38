#include "common/engine/batch_series.h"

#include <algorithm>
#include <cstring>

namespace baton {

Result<> BatchSeries::begin(std::span<Transfer> uploads, const Launch* launch,
                            std::span<Transfer> downloads, Company company) {
  follows_others_ = company.follows_others;
  uploads_ = uploads;
  launch_ = launch;
  downloads_ = downloads;
  next_upload_ = next_download_ = {};
  staged_bytes_ = 0;
  host_access_.choose(uploads, downloads, company);
  // Downloads start after all uploads have finished, so both use the same staging.
  const std::size_t needed = std::max(staging_needed(uploads), staging_needed(downloads));
  staging_size_ = std::min(needed, context_.settings().thresholds.staging_bytes);
  uses_halves_ = needed > staging_size_;
  if (staging_size_ > 0)
    staging_block_ = BATON_TRY(context_.memory(MemoryKind::pinned).allocate(staging_size_));
  stage_uploads();
  return {};
}

v2::Batch BatchSeries::next() {
  arrived_.clear();
  arrived_.append(download_plan_.staged);
  download_plan_.clear();
  if (next_upload_.transfer < uploads_.size()) return {.uploads = upload_plan_.copies};
  plan_downloads();
  return {.uploads = upload_plan_.copies,
          .launch = std::exchange(launch_, nullptr),
          .downloads = download_plan_.copies};
}

void BatchSeries::stage_meanwhile() {
  ++batch_count_;
  upload_plan_.clear();
  if (next_upload_.transfer < uploads_.size()) stage_uploads();
  unstage(arrived_, {});
}

bool BatchSeries::has_next() const {
  return !upload_plan_.copies.empty() || next_download_.transfer < downloads_.size();
}

void BatchSeries::deliver(std::span<const HostRange> unwanted) {
  unstage(download_plan_.staged, unwanted);
}

bool BatchSeries::downloads_directly() const {
  return uses_halves_ || std::ranges::any_of(downloads_, [](const Transfer& transfer) {
           return transfer.access != Transfer::Access::staged;
         });
}

void BatchSeries::end(bool is_device_done) {
  host_access_.release();
  if (const auto block = std::exchange(staging_block_, {}); block.address && is_device_done)
    context_.memory(MemoryKind::pinned).release(block);
  upload_plan_.clear();
  download_plan_.clear();
  arrived_.clear();
}

std::span<std::byte> BatchSeries::next_staging() const {
  if (!uses_halves_) return {staging_block_.address, staging_size_};
  const std::size_t half = staging_size_ / 2;
  return {staging_block_.address + batch_count_ % 2 * half, half};
}

void BatchSeries::stage_uploads() {
  plan_phase(Direction::upload, uploads_, {next_staging(), kernel_copy_bytes(Direction::upload)},
             next_upload_, upload_plan_);
  for (const auto& piece : upload_plan_.staged) {
    std::memcpy(piece.staging, piece.host, piece.size);
    staged_bytes_ += piece.size;
  }
}

// Where all threads share an engine that works in order, a download that waited there for its
// kernel would hold up theirs, for ever if the kernel in turn waits for one of them. So downloads
// behind a launch take the copy kernel, or if they are large, a later batch.
void BatchSeries::plan_downloads() {
  const bool would_block_engine = launch_ && context_.properties().waiting_copy_blocks_engine;
  if (would_block_engine && !context_.may_copy_by_kernel()) {
    std::size_t bytes = 0;
    for (const Transfer& each : downloads_) bytes += each.size;
    if (bytes > max_engine_bytes_behind_kernel) return;
  }
  const std::size_t by_kernel = would_block_engine && context_.may_copy_by_kernel()
                                    ? SIZE_MAX
                                    : kernel_copy_bytes(Direction::download);
  plan_phase(Direction::download, downloads_, {next_staging(), by_kernel}, next_download_,
             download_plan_);
}

void BatchSeries::unstage(std::span<const PhasePlan::Staged> pieces,
                          std::span<const HostRange> unwanted) {
  for (const auto& piece : pieces) {
    if (lies_in(unwanted, piece.host)) continue;
    std::memcpy(piece.host, piece.staging, piece.size);
    staged_bytes_ += piece.size;
  }
}

std::size_t BatchSeries::kernel_copy_bytes(Direction direction) const {
  const Settings& settings = context_.settings();
  if (!context_.may_copy_by_kernel()) return 0;
  if (settings.copy_mode == CopyMode::kernel ||
      (follows_others_ && context_.properties().waiting_copy_blocks_engine))
    return SIZE_MAX;
  const bool busy = context_.jobs_in_flight().load(std::memory_order_relaxed) > 1;
  const Thresholds& thresholds = settings.thresholds;
  return busy && direction == Direction::download
             ? std::max(thresholds.busy_kernel_copy_bytes, thresholds.kernel_copy_bytes)
             : thresholds.kernel_copy_bytes;
}

}  // namespace baton
