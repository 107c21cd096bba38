// Collects stock's one-at-a-time calls into batches, and runs each when somebody needs it.
//
// One thread at a time, the owner, records, waits and polls. Any thread may wait for a Mark, which
// submits the owner's batch if need be: the owner may be blocked on one of stock's locks. Whoever
// drives the job does so without the mutex. A batch that fails ends the program.
#pragma once

#include <condition_variable>

#include "common/engine/job.h"
#include "common/image/kernel_plan.h"
#include "stock/adapter.h"
#include "stock/transfer_list.h"

namespace baton::rtl {

class Recorder;

// The end of one of a recorder's batches.
struct Mark {
  Recorder* recorder = nullptr;
  std::uint64_t batch = 0;

  bool is_reached() const;
  void wait() const;
};

class Recorder {
 public:
  // The name is the device's, for messages.
  Recorder(DeviceContext& context, std::string_view name)
      : context_(context), name_(name), job_(context) {}

  // These three first wait for the open batch if it is past their phase. A copy is never empty.
  void upload(void* device, const void* host, std::size_t size, std::size_t dead_bytes);
  void download(void* host, const void* device, std::size_t size);
  Result<Mark> launch(const KernelPlan& plan, const Launch& shape, const LaunchCall& call);

  // The end of all that has been recorded. Stock asks for this only after copies of mapped data, so
  // it also tells that the latest upload's host bytes outlive the batch.
  Mark mark_mapped_copy();

  void wait();
  bool poll();

 private:
  friend struct Mark;
  enum class Phase : std::uint8_t { empty, uploads, launch, downloads, submitted };
  enum class Drive : std::uint8_t { poll, wait };
  using Lock = std::unique_lock<std::mutex>;

  Lock wait_for_phase(Phase phase);
  void wait_for_batch(std::uint64_t batch, Lock& lock);
  void drive(Drive how, Lock& lock);
  Result<bool> run_job(Drive how, bool is_started);
  Result<std::uint64_t> prepare_environment(const KernelPlan& plan, const Launch& shape);
  std::uint64_t open_batch() const { return finished_.load(std::memory_order_relaxed) + 1; }

  DeviceContext& context_;
  const std::string_view name_;

  std::mutex mutex_;
  std::condition_variable driver_left_;
  Phase phase_ = Phase::empty;
  bool is_driven_ = false;
  std::atomic<std::uint64_t> finished_ = 0;  // Its store publishes the batch's downloads.

  TransferList uploads_{Direction::upload};
  TransferList downloads_{Direction::download};
  std::vector<std::uint64_t> arguments_;
  BlockCache::Block environment_;
  Job job_;
};

}  // namespace baton::rtl
