#include "runtime/construct/construct.h"

namespace baton {
namespace {

bool takes_turns(const KernelPlan* kernel, const ConstructCall& call) {
  return kernel && kernel->shared_reduction_scratch &&
         !abi::is_absent_clause(call.kernel->teams[0]);
}

}  // namespace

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

Lateness Construct::map(const ConstructCall& call, const Succession* succession) {
  location_ = call.location;
  kind_ = call.kind;
  report_.begin(call);

  Mapping::Options options = {.is_unified = device_.is_unified(),
                              .always_attaches = device_.context().settings().always_attaches,
                              .is_watched = report_.is_on(),
                              .firstprivates = call.firstprivates};
  kernel_ = nullptr;
  if (call.kernel) {
    kernel_ = checked(region_.prepare(call.key, *call.kernel));
    options.scratch = region_.environment();
  }
  Lateness lateness = nullptr;
  if (succession && !call.link.may_block) {
    options.ahead = succession->ahead;
    options.orders_copies = succession->ahead.empty() || orders_copies();
    if (takes_turns(kernel_, call)) lateness = late::shared_scratch;
  }
  if (!lateness) lateness = checked(mapping_.begin(call.kind, call.arrays, options));
  if (lateness) {
    job_.launch.kernel = nullptr;
    mapping_.clear();
    return lateness;
  }
  if (kernel_) region_.pass_arguments(mapping_);
  if (report_.is_on()) report_.mapped(kernel_);
  return nullptr;
}

void Construct::start(const ConstructCall& call) {
  map(call, nullptr);
  if (job_.empty() && !report_.is_on()) return;
  if (!try_run_in_turn(call)) start_job(call.is_nowait ? Blocking::forbidden : Blocking::allowed);
}

Lateness Construct::start_in(const ConstructCall& call, const Succession& succession) {
  if (const Lateness why = map(call, &succession)) return why;
  if (try_run_in_turn(call)) return nullptr;
  if (report_.is_on()) report_.job_starting(region_.environment().initial_bytes.data());
  checked(job_.start_in(succession));
  if (job_.in_flight()) mapping_.take_place({succession.lane, job_.ticket()});
  return nullptr;
}

// False if the kernel need not take turns with others.
bool Construct::try_run_in_turn(const ConstructCall& call) {
  if (!takes_turns(kernel_, call)) return false;
  const std::lock_guard turn(*kernel_->shared_reduction_scratch);
  start_job(Blocking::allowed);
  checked(job_.wait());
  return true;
}

// Kernels reach unified and shared memory, which unlike pinned memory is copied through staging.
bool Construct::orders_copies() const {
  DeviceContext& context = device_.context();
  return !device_.is_unified() && context.memory(MemoryKind::shared).usage().in_use == 0 &&
         (!context.properties().waiting_copy_blocks_engine || context.may_copy_by_kernel());
}

bool Construct::can_be_followed() {
  return device_.context().properties().batches_in_flight > 1 && job_.has_submitted_all() &&
         (job_.downloads.empty() || orders_copies());
}

// libomp destroys a task's firstprivate objects each time that it polls the task. Such an object
// cannot be told from a plain array here.
bool Construct::may_park() const {
  return job_.in_flight() && !report_.needs_one_thread() &&
         std::ranges::none_of(mapping_.clauses().privates, &PrivateItem::value);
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
  const auto unparked = Transaction::try_unpark(claim_);
  if (unparked != Transaction::Unparked::taken)
    return unparked == Transaction::Unparked::retired_by_another;
  if (checked(job_.poll()) && try_retire(Blocking::forbidden)) return true;
  Transaction(claim_).park();
  return false;
}

}  // namespace baton
