// What a construct tells its observer, in this order, on whichever thread attends to it.
#pragma once

namespace baton {

struct Entry;
struct KernelPlan;

class ConstructObserver {
 public:
  virtual ~ConstructObserver() = default;

  // If so, it looks at the table's entries, which must then count every construct that uses them.
  virtual bool tells_steps() const = 0;

  // The job is filled and about to start. A data construct has no kernel.
  virtual void mapped(const KernelPlan* kernel) = 0;

  // The calling thread leaves the job in flight.
  virtual void parking() = 0;

  virtual void job_done() = 0;

  // Unmapping has found more to download; job_done follows again.
  virtual void job_refilled() = 0;

  // Called with the table's lock held. An exit that copies nothing erases before `mapped`.
  virtual void erasing(const Entry& entry) = 0;

  virtual void retired() = 0;

  // At any point: the process is about to end with an error.
  virtual void failing() = 0;
};

}  // namespace baton
