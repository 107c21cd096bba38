// The rings that ROCr fills with packets. Each runs its packets in order, one at a time, and no
// ring waits for another unless a packet says so. Everything here needs the scheduler's mutex.
#pragma once

#include <linux/kfd_ioctl.h>

#include <string>

#include "sim/core/scheduler.h"
#include "sim/kfd/gpu_view.h"

namespace baton::sim::kfd {

class Ring : public Actor {
 public:
  // The request already holds the ring's id, which is also its doorbell's index.
  explicit Ring(const kfd_ioctl_create_queue_args& request);

  Step step() final;

  // A doorbell is plain memory here, so a write is seen only by looking. True if there was one.
  bool notice_doorbell();

  void set_suspended(bool suspended) { suspended_ = suspended; }

 protected:
  // Hears the value that was written to the doorbell.
  virtual void on_doorbell(uint64_t value) = 0;

  // Does a bounded piece of work, or returns false if there is none to do. May throw PageFault.
  virtual bool advance() = 0;

  // Each stops every ring of this GPU for good, and tells ROCr.
  void raise_memory_fault(uint64_t address, const std::string& cause);
  void lose_gpu(const std::string& cause);

  const kfd_ioctl_create_queue_args description_;
  const int gpu_;
  GpuView view_;

 private:
  uint64_t& doorbell_;
  bool suspended_ = false;
};

// These return 0 or an errno value.
int create_ring(kfd_ioctl_create_queue_args& request);
int update_ring(kfd_ioctl_update_queue_args& request);
int destroy_ring(uint32_t id);

// Looks at every doorbell now, and wakes the GPUs if one was rung. They also look by themselves,
// but later, by when two writes may look like one.
void notice_doorbells();

}  // namespace baton::sim::kfd
