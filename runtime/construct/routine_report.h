// Tells the observers of one call of a routine, from its construction to its destruction.
#pragma once

#include "runtime/observe/observers.h"

namespace baton {

// An exported omp_* function, and the address that it returns to.
struct Routine {
  const char* name;
  const void* caller;
};

class RoutineReport {
 public:
  // The device is null if the routine involves only the host. `list` adds what it is about to do to
  // a vector of operations, and is called only if somebody is watching.
  template <class List>
  RoutineReport(const Routine& routine, const observe::ObservedDevice* device, List list) {
    if (!observers_.refresh()) [[likely]]
      return;
    activity_ = {routine.name, routine.caller, device};
    list(operations_);
    observers_.tell(&observe::Observer::began, activity_, nullptr);
    if (!operations_.empty()) observers_.tell(&observe::Observer::starting, activity_, operations_);
  }

  RoutineReport(const Routine& routine, const observe::Operation& operation)
      : RoutineReport(routine, operation.device, [&](auto& all) { all.push_back(operation); }) {}

  ~RoutineReport() {
    if (!operations_.empty())
      observers_.tell(&observe::Observer::done, activity_, operations_, costs_);
    observers_.tell(&observe::Observer::ended, activity_);
  }

  RoutineReport(const RoutineReport&) = delete;

  void allocated(const void* storage) {
    if (!operations_.empty()) operations_[0].storage = storage;
  }

  // `run` takes the job through one whole run, on that device and queue.
  template <class Run>
  Result<> run_and_wait(Job& job, const observe::ObservedDevice& device, std::uint32_t queue_number,
                        Run run) {
    if (!observers_.is_on()) [[likely]]
      return run(job);
    JobTimer timer;
    if (observers_.want_device_times()) job.timer = &timer;
    const Result<> result = run(job);
    job.timer = nullptr;
    BATON_TRY(result);
    costs_ += job.costs();
    if (&device == activity_.device) activity_.queue_number = queue_number;
    observers_.tell(&observe::Observer::device_worked, activity_,
                    observe::DeviceWork(device, queue_number, timer));
    return {};
  }

 private:
  observe::Observers observers_;
  observe::Activity activity_;
  std::vector<observe::Operation> operations_;
  Job::Costs costs_;
};

}  // namespace baton
