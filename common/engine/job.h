// Carries uploads, a launch and downloads through a device queue. One thread at a time.
//
// Fill the job, start it, then wait, or poll until it is done; after that it is empty and can be
// filled again, without allocating. Normally this is one batch and one wait. Only data that can be
// neither locked nor held in staging at once takes further batches, with a wait each. These use the
// two halves of the staging in turn, so that the host copies one while the device copies the other.
// The host bytes of uploads must stay valid and unchanged until the job is done.
#pragma once

#include "common/engine/device_context.h"
#include "common/engine/host_access.h"
#include "common/transfer/transfer_plan.h"

namespace baton {

class Job {
 public:
  // What the job's last run cost.
  struct Costs {
    std::size_t waits = 0;
    std::size_t staged_bytes = 0;

    bool operator==(const Costs&) const = default;
    void operator+=(const Costs& more) {
      waits += more.waits;
      staged_bytes += more.staged_bytes;
    }
  };

  // One run's transfers, kept for later runs.
  struct Kept {
    std::vector<Transfer> uploads, downloads;
    std::vector<Copy> upload_copies, download_copies;  // For a device that runs in `submit`.
  };

  explicit Job(DeviceContext& context) : context_(context), host_access_(context) {}
  Job(const Job&) = delete;

  // Within each list, destinations are disjoint.
  std::vector<Transfer> uploads;
  Launch launch;  // None while its kernel is null.
  std::vector<Transfer> downloads;

  void keep_transfers(Kept& kept) const;

  // Stands in for filling the two lists, which it may leave empty. `kept` must outlast the run.
  void reuse_transfers(const Kept& kept) {
    if (runs_on_caller_) {
      reused_ = &kept;
    } else {
      fill_from(kept);
    }
  }

  bool empty() const { return uploads.empty() && !launch.kernel && downloads.empty() && !reused_; }
  bool in_flight() const { return in_flight_; }
  const Costs& costs() const { return costs_; }

  // An empty job makes no driver call. After any failure the job is empty and not in flight.
  Result<> start(Blocking blocking = Blocking::allowed) {
    costs_ = {};
    if (const Kept* kept = std::exchange(reused_, nullptr))
      return run_on_caller(kept->upload_copies, kept->download_copies);
    return empty() ? Result<>() : start_listed(blocking);
  }
  Result<bool> poll();
  Result<> wait();

  Result<> start_and_wait();

  // Whole runs of a single copy. The job must be empty.
  Result<> upload_and_wait(void* device, const void* host, std::size_t size);
  Result<> download_and_wait(void* host, const void* device, std::size_t size);

  // From memory of this device, or of one that it has reached. The copies' routes are ignored.
  Result<> copy_and_wait(std::span<const Copy> copies, v2::Device& source);

 private:
  Result<> run_on_caller(std::span<const Copy> upload_copies,
                         std::span<const Copy> download_copies) {
    const auto result =
        queue_->submit({upload_copies, {}, launch.kernel ? &launch : nullptr, download_copies});
    launch.kernel = nullptr;
    if (!result) return Failure(result.error());
    return {};
  }

  void fill_from(const Kept& kept);
  Result<> start_listed(Blocking blocking);
  Result<> create_queue();
  Result<> start_in_background(Blocking blocking);
  std::span<std::byte> next_staging() const;
  void stage_uploads();
  void plan_downloads();
  Result<> submit_next_batch();
  Result<> submit(const v2::Batch& batch);
  Result<> retire_batch();
  void unstage(std::span<const PhasePlan::Staged> pieces);
  Result<> ended_if_failed(Result<> result);
  bool may_copy_by_kernel() const;
  std::size_t kernel_copy_bytes(Direction direction) const;
  void end();

  DeviceContext& context_;
  std::unique_ptr<v2::Queue> queue_;
  v2::Ticket ticket_;
  bool runs_on_caller_ = false;  // There is a queue, and it runs batches in `submit`.
  const Kept* reused_ = nullptr;
  HostAccess host_access_;
  BlockCache::Block staging_block_;
  std::size_t staging_size_ = 0;
  PlanCursor next_upload_, next_download_;
  bool uses_halves_ = false;
  std::size_t batches_submitted_ = 0;
  PhasePlan upload_plan_;                   // Of the next batch, and staged already.
  PhasePlan download_plan_;                 // Of the batch in flight.
  std::vector<PhasePlan::Staged> arrived_;  // The downloads of the batch before it.
  bool in_flight_ = false;
  Costs costs_;
};

}  // namespace baton
