// Carries uploads, a launch and downloads through a device queue. One thread at a time.
//
// Fill the job, start it, then wait, or poll until it is done; after that it is empty and can be
// filled again, without allocating. Normally this is one batch and one wait; BatchSeries has the
// exceptions. The host bytes of uploads must stay valid and unchanged until the job is done.
#pragma once

#include "common/engine/batch_series.h"
#include "common/engine/job_timer.h"
#include "common/engine/lane.h"
#include "common/engine/upload_mark.h"

namespace baton {

class Job {
 public:
  // What the job's last run cost.
  struct Costs {
    std::size_t waits = 0;
    std::size_t staged_bytes = 0;

    void operator+=(const Costs& more) {
      waits += more.waits;
      staged_bytes += more.staged_bytes;
    }
  };

  // For a job with a launch, whose data others may come to use while its kernel runs.
  class Listener {
   public:
    // The device has been given the last upload, and nothing has yet waited for the kernel. Unless
    // the downloads are direct, the host's memory stays as it is until after the next call.
    virtual void uploads_started(UploadMark mark, bool downloads_directly) = 0;

    // The kernel has ended. Returns the ranges, in address order, that need not reach the host.
    virtual std::span<const HostRange> unwanted_downloads() = 0;

   protected:
    ~Listener() = default;
  };

  explicit Job(DeviceContext& context) : context_(context), series_(context) {}
  Job(const Job&) = delete;

  // Within each list, destinations are disjoint.
  ReusedList<Transfer> uploads;
  Launch launch;  // None while its kernel is null.
  ReusedList<Transfer> downloads;
  Listener* listener = nullptr;
  JobTimer* timer = nullptr;  // Without one, no batch asks for times.

  bool empty() const { return uploads.empty() && !launch.kernel && downloads.empty(); }
  bool in_flight() const { return in_flight_; }
  const Costs& costs() const { return costs_; }

  // An empty job makes no driver call. After any failure the job is empty and not in flight.
  Result<> start(Blocking blocking = Blocking::allowed);

  // Starts in a lane, in place of the job's own queue. Behind others, even an empty job takes its
  // turn there. Not for a device that runs batches in `submit`.
  Result<> start_in(const Succession& succession);

  // For a job in flight: its latest batch, whether that is its last, and the staging that it holds.
  v2::Ticket ticket() const { return ticket_; }
  bool has_submitted_all() const { return !series_.has_next(); }
  std::size_t staging_bytes() const { return series_.staging_bytes(); }

  Result<bool> poll();
  Result<> wait_for_batch();  // If another follows, the job stays in flight.
  Result<> wait();

  Result<> start_and_wait();

  // Whole runs of one operation. The job must be empty.
  Result<> upload_and_wait(void* device, const void* host, std::size_t size);
  Result<> download_and_wait(void* host, const void* device, std::size_t size);
  Result<> fill_and_wait(const v2::Fill& fill);

  // From memory of this device, or of one that it has reached. The copies' routes are ignored.
  Result<> copy_and_wait(std::span<const Copy> copies, v2::Device& source);

 private:
  Result<> start_on_queue(Blocking blocking);
  template <class Run>
  Result<> run_on_caller(Run run_batch);
  Result<> run_timed_on_caller();
  Result<> start_in_background(Blocking blocking, const Succession& succession = {});
  Result<> submit_next_batch(std::span<const v2::Predecessor> after = {});
  Result<> submit(v2::Batch& batch);
  Result<> submit_and_wait(v2::Batch batch);
  Result<> follow_completed_batch();
  std::span<const HostRange> unwanted_downloads() const;
  Result<> ended_if_failed(Result<> result);
  void end(bool is_device_done = true);

  v2::Queue& queue() const { return lane_ ? *lane_ : *queue_; }

  DeviceContext& context_;
  std::unique_ptr<v2::Queue> queue_;
  Lane* lane_ = nullptr;  // For this run.
  v2::Ticket ticket_;
  BatchSeries series_;
  ReusedList<Copy> copies_on_caller_;
  v2::Batch batch_on_caller_;  // Empty between its uses.
  bool in_flight_ = false;
  Costs costs_;
};

}  // namespace baton
