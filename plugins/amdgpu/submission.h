// One batch in flight, with the signals and memory that it uses. They serve a later batch only once
// `done` has been seen at 0, when every reader of them has finished.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "plugins/amdgpu/gpu.h"
#include "plugins/amdgpu/kernel.h"

namespace baton::amdgpu {

enum class Phase : std::uint8_t { uploads, launch, downloads };

class Submission {
 public:
  // An engine copy or, in a timed batch, a dispatch.
  struct Step {
    hsa_signal_t signal;
    Phase phase;
    bool is_engine_copy;
  };

  static Result<std::shared_ptr<Submission>> create(Gpu& gpu);
  Submission(Gpu& gpu, Signal done);

  // Falls from 1 to 0 when the batch has completed. It alone raises an interrupt.
  hsa_signal_t done() const { return done_.get(); }

  // All that can run out is reserved before any of the batch starts.
  Result<> reserve_signals(std::size_t count);
  Result<std::byte*> reserve_kernargs(std::size_t bytes);
  Result<std::byte*> reserve_fill_patterns(std::size_t bytes);

  void begin();

  // One of those reserved, set to 1.
  hsa_signal_t arm_next_signal();

  // Call between writing kernel arguments and publishing their packets.
  void flush_kernargs() const;

  // Fails the device if a copy has failed, or if `limit` has passed. Giving up must fail it, since
  // the batch may yet write to memory that the caller will reuse.
  void look_for_trouble(const WaitLimit& limit) const;

  // Ends the batch. What an unusually large one needed goes back to the driver.
  void end();

  // Held until the batch ends, so that their signals are not armed again while it may look at them.
  std::vector<std::shared_ptr<Submission>> predecessors;
  std::vector<Step> steps;
  const LoadedKernel* kernel = nullptr;
  std::size_t kernel_copies = 0;
  bool ends_in_ring = false;  // A packet carries `done`, rather than an engine copy.
  std::optional<std::chrono::steady_clock::time_point> timed_from;
  std::optional<WaitLimit> limit;  // Runs from the first poll or wait.

  // The uploads have landed once the signal has fallen to the value. None is needed if its handle
  // is 0. Whoever holds the submission may read this, and `done`.
  struct Milestone {
    hsa_signal_t signal{};
    hsa_signal_value_t value = 0;
  } uploaded;

 private:
  struct Buffer {
    PoolMemory memory;
    std::size_t capacity = 0;

    std::byte* bytes() const { return static_cast<std::byte*>(memory.get()); }
  };

  std::string describe_pending_copies(Phase phase) const;

  Gpu& gpu_;
  Signal done_;
  Health::Waiter waiter_;
  std::vector<Signal> signals_;
  std::size_t signals_used_ = 0;
  Buffer kernargs_;  // A spare byte follows its capacity, for `flush_kernargs`.
  Buffer fill_patterns_;
};

// Fails the device if the value says that a copy failed.
void check_copy_status(Gpu& gpu, hsa_signal_value_t value);

}  // namespace baton::amdgpu
