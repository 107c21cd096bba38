// Turns a batch into engine copies and AQL packets that end in one signal:
//
//   engine uploads, a signal each
//   [scatter] [barrier-ANDs on the uploads] [launch] -> `ready`  [gather]    one doorbell
//   engine downloads after `ready`, a signal each
//   [barrier-ANDs on the downloads] -> `done`                                one doorbell
//
// Absent steps drop out, and whatever comes last carries `done`. Rings and engines are first in,
// first out and shared, so a step depends only on steps already handed to the driver: then there
// can be no cycle. Signals and kernarg memory are reused only after `done`, when every reader of
// them has finished.
#pragma once

#include "plugins/amdgpu/copy_kernel.h"
#include "plugins/amdgpu/hardware_queue.h"

namespace baton::amdgpu {

class BatchQueue final : public Queue {
 public:
  static Result<std::unique_ptr<Queue>> create(Gpu& gpu, HardwareQueuePool& pool,
                                               const CopyKernel* copy_kernel, QueueUse use);

  BatchQueue(Gpu& gpu, HardwareQueuePool& pool, const CopyKernel* copy_kernel, Signal done);
  ~BatchQueue() override;

  Result<> submit(const Batch& batch) override;
  [[gnu::noinline]] Result<bool> poll() override;
  Result<> wait() override;
  void* native_handle() override;

 private:
  struct Phase {
    std::size_t engine_copies = 0;
    std::size_t kernel_copies = 0;
    std::size_t kernel_bytes = 0;
    std::size_t kernarg_offset = 0;  // Of the copy kernel's arguments. The launch's are at 0.
  };

  enum class Direction : std::uint8_t { upload, download };

  // Before anything starts.
  Result<> plan(const Batch& batch);
  Result<> plan_phase(std::span<const Copy> copies, Phase& phase, std::size_t& kernarg_bytes) const;
  [[gnu::cold, gnu::noinline]] Result<> reserve_kernargs(std::size_t bytes);
  [[gnu::cold, gnu::noinline]] Result<> reserve_signals(std::size_t count);
  bool needs_packets() const;

  Result<> start(const Batch& batch);
  [[gnu::noinline]] Result<> start_downloads(std::span<const Copy> copies);
  [[gnu::noinline]] Result<> start_engine_copies(std::span<const Copy> copies, Direction direction,
                                                 const hsa_signal_t* after, bool ends_batch);
  void add_copy_dispatch(std::span<const Copy> copies, const Phase& phase,
                         PacketList::Readers readers = PacketList::Readers::anyone);
  void add_dependencies(std::size_t first_signal);
  Result<> publish_with_done();
  Result<> publish();
  [[gnu::cold, gnu::noinline]] Failure wait_for_what_started(Error error);

  Result<> finish(hsa_signal_value_t done_value);
  [[gnu::cold, gnu::noinline]] void look_for_trouble();
  std::size_t count_unfinished(std::size_t first_signal, std::size_t end_signal) const;
  bool is_busy() const { return waiter_.busy.load(std::memory_order_relaxed); }
  void become_idle();

  std::byte* kernargs() const { return static_cast<std::byte*>(kernargs_.get()); }

  Gpu& gpu_;
  HardwareQueuePool& pool_;
  const CopyKernel* copy_kernel_;

  Signal done_;  // The only one that raises an interrupt.
  Signal ready_;
  std::vector<Signal> copy_signals_;
  PoolMemory kernargs_;
  std::size_t kernarg_capacity_ = 0;  // A spare byte follows, for `publish`.
  Health::Waiter waiter_;
  HardwareQueue* dedicated_ = nullptr;  // For interop.
  HardwareQueue* ring_ = nullptr;       // In use, or used last.

  // The batch in flight.
  Phase uploads_;
  Phase downloads_;
  const LoadedKernel* kernel_ = nullptr;
  PacketList packets_;
  std::optional<WaitLimit> limit_;  // Runs from the first poll or wait.
  std::size_t signals_used_ = 0;
  bool has_started_ = false;
  bool holds_pooled_ring_ = false;
};

}  // namespace baton::amdgpu
