// Tells the observers what one construct does, in their terms.
#pragma once

#include "runtime/observe/observers.h"

namespace baton {

class ConstructReport {
 public:
  ConstructReport(const observe::ObservedDevice& device, const Mapping& mapping, Job& job,
                  std::uint32_t queue_number)
      : activity_{.device = &device,
                  .launch = &job.launch,
                  .mapping = &mapping,
                  .queue_number = queue_number},
        job_(job) {}

  // Once for each construct. Call the methods further down only while `is_on`.
  void begin(const ConstructCall& call) {
    if (observers_.refresh()) tell_began(call);
  }
  bool is_on() const { return observers_.is_on(); }
  bool needs_one_thread() const { return observers_.need_one_thread(); }

  void mapped(const KernelPlan* kernel);

  // An upload from `not_the_programs` is the runtime's own business.
  void job_starting(const void* not_the_programs);
  void parking() { observers_.tell(&observe::Observer::parking); }
  void job_done();

  void ended(const Claim& claim);
  void failing() { observers_.tell(&observe::Observer::failing, activity_); }

 private:
  void tell_began(const ConstructCall& call);
  void add(observe::Operation::Kind kind, const void* host, const void* storage, std::size_t size);
  void tell_starting();
  void tell_done(const Job::Costs& costs);

  observe::Observers observers_;
  observe::Activity activity_;
  Job& job_;
  JobTimer timer_;
  ReusedList<observe::Operation> operations_;
};

}  // namespace baton
