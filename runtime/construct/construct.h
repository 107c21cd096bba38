// One construct on one device, from its call to its retirement: it maps, runs one job, and unmaps.
//
// One thread attends to it at a time. A nowait construct is parked while its batch is in flight;
// then libomp's polling, or any thread that needs its data, may carry it on. An error is fatal,
// since a region that may have started must not run again on the host. Objects are reused, so that
// a warmed-up construct allocates nothing.
#pragma once

#include "runtime/construct/construct_report.h"
#include "runtime/construct/region_launch.h"

namespace baton {

class Construct final : public Claim::Runner {
 public:
  // Each has a queue of its own. A device's are numbered from 0.
  Construct(TargetDevice& device, std::uint32_t queue_number);

  TargetDevice& device() const { return device_; }
  std::uint32_t queue_number() const { return queue_number_; }

  // For routines that only copy.
  Job& job() { return job_; }

  // The device must be current. Follow this with `wait_and_retire`, or if it may park, with `park`.
  void start(const ConstructCall& call);
  void wait_and_retire();

  // The same for a link, which goes into a lane and is always parked. If that would block, or break
  // the order of copies, it says why and has not started.
  Lateness start_in(const ConstructCall& call, const Succession& succession);

  // For a link in flight: whether it is enough for another to start after its latest batch.
  bool can_be_followed();

  bool may_park() const;
  void park();

  // For a parked construct. Never blocks. True once it has retired, and may be used again.
  bool poll();

 private:
  Lateness map(const ConstructCall& call, const Succession* succession);
  bool try_run_in_turn(const ConstructCall& call);
  bool orders_copies() const;
  bool wait_for_step() override;
  void start_job(Blocking blocking);
  bool try_retire(Blocking blocking);
  template <class T>
  T checked(Result<T>&& result);
  [[noreturn]] void report_failure(const Error& error);

  TargetDevice& device_;
  const std::uint32_t queue_number_;
  const abi::SourceLocation* location_ = nullptr;
  ConstructKind kind_ = ConstructKind::region;
  const KernelPlan* kernel_ = nullptr;
  Claim claim_;
  Job job_;
  Mapping mapping_;
  ConstructReport report_;
  RegionLaunch region_;
};

}  // namespace baton
