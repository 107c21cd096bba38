// AQL rings, and how batches share a few of them.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "plugins/amdgpu/gpu.h"
#include "plugins/amdgpu/packets.h"

namespace baton::amdgpu {

// Any thread may publish. The release store of a packet's first word hands it to the GPU, which
// may start it before the doorbell rings: all that it names must be final by then.
class alignas(64) HardwareQueue {
 public:
  static Result<std::unique_ptr<HardwareQueue>> create(Gpu& gpu);

  HardwareQueue(Gpu& gpu, hsa_queue_t* ring) : gpu_(gpu), ring_(gpu, ring) {}

  hsa_queue_t* handle() const { return ring_.get(); }

  // One doorbell, unless there are more packets than half the ring holds. It waits only if the ring
  // is full, and fails only if the device is no longer usable.
  Result<> publish(std::span<const Packet> packets);

  // Makes later packets leave their times in their completion signals.
  Result<> enable_profiling();

 private:
  friend class HardwareQueuePool;

  Result<> publish_run(std::span<const Packet> packets);
  bool has_room_for(std::size_t packets) const;
  // Lets go of the lock, if given one, while it sleeps.
  [[gnu::cold, gnu::noinline]] Result<> wait_for_room(std::size_t packets,
                                                      std::unique_lock<std::mutex>* dropped);

  Gpu& gpu_;
  const Owned<hsa_queue_t*, &Driver::hsa_queue_destroy> ring_;
  std::atomic<std::uint32_t> users_ = 0;  // Queues with batches in flight here.
  std::atomic<bool> is_profiled_ = false;
  std::mutex mutex_;               // Held from reserving slots to the doorbell.
  std::uint64_t write_index_ = 0;  // As of our last reservation.
  std::uint64_t read_index_ = 0;   // As last seen; asked again when the ring looks full.
};

// Hardware queues are scarce across all processes on a GPU, so they are created only when batches
// overlap. A queue takes an idle one while there is any, else the least used.
//
// From ROCm 6.1 on, the driver lists a GPU's queues without a lock, leaves destroyed ones listed,
// and visits them all when memory runs out. So they are created one at a time, and none is
// destroyed before its device.
class HardwareQueuePool {
 public:
  explicit HardwareQueuePool(Gpu& gpu);

  // Trying the caller's previous queue first keeps threads out of each other's cache lines.
  Result<HardwareQueue*> acquire(HardwareQueue* previous);
  static void release(HardwareQueue& queue) { --queue.users_; }

  // A hardware queue that nobody shares until it is released.
  Result<HardwareQueue*> acquire_dedicated();

 private:
  static bool claim_if_idle(HardwareQueue& queue);
  HardwareQueue* claim_idle();
  HardwareQueue* claim_least_used();

  Gpu& gpu_;
  std::vector<std::unique_ptr<HardwareQueue>> queues_;  // Never resized.
  std::atomic<std::size_t> count_ = 0;                  // Storing it publishes a new queue.
  std::atomic<std::size_t> limit_;
  std::mutex growth_mutex_;
  std::vector<std::unique_ptr<HardwareQueue>> dedicated_;  // Under that mutex.
};

}  // namespace baton::amdgpu
