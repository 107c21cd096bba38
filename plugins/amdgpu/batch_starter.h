// Turns a batch into engine copies and AQL packets that end in its submission's `done` signal:
//
//   engine uploads after the predecessors, a signal each
//   [barrier-ANDs on the predecessors] [scatter] [barrier-ANDs on the uploads]
//       [launch] -> a signal   [gather]                                        one doorbell
//   engine downloads after that signal, a signal each
//   [barrier-ANDs on the downloads] -> `done`                                  one doorbell
//
// Absent steps drop out, and whatever comes last carries `done`. Rings and engines are first in,
// first out and shared, so a step depends only on steps already handed to the driver: then there
// can be no cycle.
//
// Each queue has one starter. For each batch it calls `prepare`, and if that succeeds, `start`.
#pragma once

#include "plugins/amdgpu/copy_kernel.h"
#include "plugins/amdgpu/hardware_queue.h"
#include "plugins/amdgpu/submission.h"

namespace baton::amdgpu {

class BatchStarter {
 public:
  // `upload_counter` starts at `upload_counter_start`, and the last upload packet of each marked
  // batch counts it down. It is never armed, so a mark costs no driver call.
  static constexpr hsa_signal_value_t upload_counter_start = hsa_signal_value_t{1} << 62;

  BatchStarter(Gpu& gpu, const CopyKernel* copy_kernel, Signal upload_counter, bool shares_ring)
      : gpu_(gpu),
        copy_kernel_(copy_kernel),
        upload_counter_(std::move(upload_counter)),
        shares_ring_with_program_(shares_ring) {}

  // Checks the batch and reserves all that it needs. `previous` is the batch before it in the same
  // queue, if that is in flight; it must also be among the submission's predecessors.
  Result<> prepare(const v2::Batch& batch, Submission& submission, const Submission* previous);

  // Whether `start` needs a ring. It must be the one that `previous` used, if that used any.
  bool needs_ring() const { return needs_ring_; }

  Result<> start(HardwareQueue* ring);

  // After `start` has failed: whether any of the batch was handed to the driver, and a way to make
  // `done` follow that part.
  bool has_started() const { return has_started_; }
  Result<> close_started_part();

 private:
  struct PhasePlan {
    std::span<const Copy> copies;
    std::span<const v2::Fill> fills;
    std::size_t engine_copies = 0;
    std::size_t kernel_copies = 0;  // Fills included.
    std::size_t kernel_bytes = 0;
    std::size_t kernarg_offset = 0;  // Of the copy kernel's arguments. The launch's are at 0.
  };

  Result<> turn_fills_into_uploads();
  Result<> plan_phase(PhasePlan& plan, std::size_t& kernarg_bytes) const;

  Result<> start_uploads();
  void mark_uploads();
  Result<> start_downloads();
  std::span<const hsa_signal_t> signals_for_engines();
  Result<> start_engine_copies(Phase phase, std::span<const hsa_signal_t> after, bool ends_batch);

  hsa_kernel_dispatch_packet_t& add_dispatch(Phase phase, PacketList::Readers readers);
  void add_copy_dispatch(Phase phase, PacketList::Readers readers);
  void add_barriers_on_predecessors();
  void add_barriers_on_copies(Phase phase);
  Result<> publish_with_done();
  Result<> publish();

  Gpu& gpu_;
  const CopyKernel* const copy_kernel_;
  const Signal upload_counter_;
  hsa_signal_value_t upload_counter_target_ = upload_counter_start;
  const bool shares_ring_with_program_;  // True of an interop queue.

  // The batch at hand.
  const v2::Batch* batch_ = nullptr;
  Submission* submission_ = nullptr;
  const Submission* ahead_in_ring_ = nullptr;  // A predecessor for which the barrier bit is enough.
  HardwareQueue* ring_ = nullptr;
  std::byte* kernargs_ = nullptr;
  PhasePlan uploads_;
  PhasePlan downloads_;
  bool needs_ring_ = false;
  bool has_started_ = false;
  bool ring_awaits_predecessors_ = false;

  // Kept between batches for their capacity.
  PacketList packets_;
  std::vector<std::pair<std::size_t, Phase>> dispatches_to_time_;  // By place in `packets_`.
  std::vector<Copy> uploads_and_fills_;
  std::array<hsa_signal_t, max_copy_dependencies> engine_dependencies_{};
};

}  // namespace baton::amdgpu
