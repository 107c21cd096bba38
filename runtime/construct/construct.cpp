#include "runtime/construct/construct.h"

namespace baton {

Construct::Construct(TargetDevice& device, std::uint32_t queue_number)
    : device_(device),
      queue_number_(queue_number),
      claim_(device.table(), *this),
      job_(device.context()),
      mapping_(claim_, device.context().memory(MemoryKind::device), job_),
      report_(device.observed(), mapping_, job_, queue_number),
      region_(device, job_.launch) {}

[[gnu::cold]] void Construct::report_failure(const Error& error) {
  static constexpr std::array names = {"target region", "target data or enter data",
                                       "end of target data, or exit data", "target update"};
  report_.failing();
  device_.report_construct_failure(names[static_cast<std::size_t>(kind_)], location_, error);
}

template <class T>
T Construct::checked(Result<T>&& result) {
  if (!result) [[unlikely]]
    report_failure(result.error());
  return detail::take_value(std::move(result));
}

void Construct::start(const ConstructCall& call) {
  location_ = call.location;
  kind_ = call.kind;
  report_.begin(call);

  Mapping::Options options = {device_.is_unified(), device_.context().settings().always_attaches};
  const KernelPlan* kernel = nullptr;
  if (call.kernel) {
    kernel = checked(region_.prepare(call.key, *call.kernel));
    options.scratch = region_.environment();
  }
  checked(mapping_.begin(call.kind, call.arrays, options));
  if (kernel) region_.pass_arguments(mapping_);
  if (report_.is_on()) report_.mapped(kernel);

  if (kernel && kernel->shared_reduction_scratch && !abi::is_absent_clause(call.kernel->teams[0])) {
    const std::lock_guard turn(*kernel->shared_reduction_scratch);
    start_job(Blocking::allowed);
    return checked(job_.wait());
  }
  start_job(call.is_nowait ? Blocking::forbidden : Blocking::allowed);
}

void Construct::start_job(Blocking blocking) {
  if (report_.is_on()) report_.job_starting(region_.environment().initial_bytes.data());
  checked(job_.start(blocking));
}

// For when the job is done. False if unmapping has found more to download, which is now in flight.
bool Construct::try_retire(Blocking blocking) {
  while (!job_.in_flight()) {
    if (report_.is_on()) report_.job_done();
    if (mapping_.end()) {
      if (report_.is_on()) report_.ended(claim_);
      mapping_.clear();
      return true;
    }
    start_job(blocking);
  }
  return false;
}

bool Construct::wait_for_step() {
  if (job_.in_flight()) checked(job_.wait_for_batch());
  return try_retire(Blocking::allowed);
}

void Construct::wait_and_retire() {
  while (!wait_for_step()) continue;
}

void Construct::park() {
  if (report_.is_on()) report_.parking();
  Transaction(claim_).park();
}

bool Construct::poll() {
  const auto unparked = Transaction(claim_).try_unpark();
  if (unparked != Transaction::Unparked::taken)
    return unparked == Transaction::Unparked::retired_by_another;
  if (checked(job_.poll()) && try_retire(Blocking::forbidden)) return true;
  Transaction(claim_).park();
  return false;
}

}  // namespace baton
