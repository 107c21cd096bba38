// Cuts a job's transfers into batches for a device that works in the background, and moves their
// bytes through staging. One thread at a time.
//
// Normally there is one batch. Data that can be neither locked nor held in staging at once takes
// more, which use the two halves of the staging in turn: the host copies one while the device
// copies the other.
#pragma once

#include "common/engine/host_access.h"

namespace baton {

class BatchSeries {
 public:
  explicit BatchSeries(DeviceContext& context) : context_(context), host_access_(context) {}

  // The lists and the launch, which may be null, must last until `end`.
  Result<> begin(std::span<Transfer> uploads, const Launch* launch, std::span<Transfer> downloads,
                 Company company);

  // Once the batch before it has completed. When it has been submitted, call `stage_meanwhile`.
  v2::Batch next();
  void stage_meanwhile();

  // False if the batch that `next` gave last is the final one.
  bool has_next() const;

  // Once the final batch has completed: copies its staged downloads to the host.
  void deliver(std::span<const HostRange> unwanted);

  // Whether the host's memory is written before `deliver`, and so whatever is unwanted.
  bool downloads_directly() const;

  std::size_t staging_bytes() const { return staging_size_; }
  std::size_t staged_bytes() const { return staged_bytes_; }

  // If a batch may still be running, the staging is never used again.
  void end(bool is_device_done);

 private:
  std::span<std::byte> next_staging() const;
  void stage_uploads();
  void plan_downloads();
  void unstage(std::span<const PhasePlan::Staged> pieces, std::span<const HostRange> unwanted);
  std::size_t kernel_copy_bytes(Direction direction) const;

  DeviceContext& context_;
  HostAccess host_access_;
  std::span<Transfer> uploads_, downloads_;
  const Launch* launch_ = nullptr;  // Until it has been given out.

  BlockCache::Block staging_block_;
  std::size_t staging_size_ = 0;
  bool uses_halves_ = false;
  bool follows_others_ = false;
  std::size_t batch_count_ = 0;
  std::size_t staged_bytes_ = 0;

  PlanCursor next_upload_, next_download_;
  PhasePlan upload_plan_;                  // Of the next batch, and staged already.
  PhasePlan download_plan_;                // Of the batch in flight.
  ReusedList<PhasePlan::Staged> arrived_;  // The downloads of the batch before it.
};

}  // namespace baton
