#include "plugins/amdgpu/batch_queue.h"

#include <algorithm>
#include <thread>

#include "plugins/amdgpu/profiling.h"

namespace baton::amdgpu {
namespace {

using WaitClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Faults wake a waiter at once. It looks up this often for what nobody reports.
constexpr Seconds between_looks{10};
constexpr Seconds between_looks_under_a_limit{1};

constexpr std::chrono::microseconds upload_wait_nap{100};

hsa_signal_value_t wait_for_signal(const Gpu& gpu, hsa_signal_t signal, Seconds timeout,
                                   bool spins) {
  const auto ticks = timeout.count() * static_cast<double>(gpu.driver.ticks_per_second());
  return gpu.driver.hsa_signal_wait_scacquire(
      signal, HSA_SIGNAL_CONDITION_LT, 1, static_cast<std::uint64_t>(ticks),
      spins ? HSA_WAIT_STATE_ACTIVE : HSA_WAIT_STATE_BLOCKED);
}

}  // namespace

Result<std::unique_ptr<v2::Queue>> BatchQueue::create(Gpu& gpu, HardwareQueuePool& pool,
                                                      const CopyKernel* copy_kernel, QueueUse use) {
  BATON_TRY(gpu.check_usable());
  Signal counter = BATON_TRY(create_signal(gpu, BatchStarter::upload_counter_start, Wakes::nobody));
  HardwareQueue* dedicated =
      use == QueueUse::interop ? BATON_TRY(pool.acquire_dedicated()) : nullptr;
  return std::make_unique<BatchQueue>(gpu, pool, copy_kernel, std::move(counter), dedicated);
}

BatchQueue::BatchQueue(Gpu& gpu, HardwareQueuePool& pool, const CopyKernel* copy_kernel,
                       Signal upload_counter, HardwareQueue* dedicated)
    : gpu_(gpu),
      pool_(pool),
      is_interop_(dedicated != nullptr),
      ring_(dedicated),
      holds_ring_(is_interop_),
      starter_(gpu, copy_kernel, std::move(upload_counter), is_interop_) {}

BatchQueue::~BatchQueue() {
  static_cast<void>(wait(submissions_.latest()));
  if (holds_ring_) HardwareQueuePool::release(*ring_);
}

Result<v2::Ticket> BatchQueue::submit(const v2::Batch& batch) {
  BATON_TRY(gpu_.check_usable());
  if (has_nothing_to_do(batch)) return submissions_.add_completed();
  if (submissions_.is_full()) BATON_TRY(wait(submissions_.oldest()));
  auto submission = submissions_.take_spare();
  if (!submission) submission = BATON_TRY(Submission::create(gpu_));

  if (auto started = start(batch, *submission); !started) [[unlikely]] {
    submission->end();
    submissions_.keep_spare(std::move(submission));
    release_ring_if_idle();
    return Failure(std::move(started.error()));
  }
  return submissions_.add(std::move(submission));
}

bool BatchQueue::has_nothing_to_do(const v2::Batch& batch) const {
  return !batch.launch && batch.uploads.empty() && batch.fills.empty() && batch.downloads.empty() &&
         batch.after.empty() && submissions_.in_flight().empty() && !is_interop_;
}

Result<> BatchQueue::start(const v2::Batch& batch, Submission& submission) {
  const auto in_flight = submissions_.in_flight();
  if (!in_flight.empty()) submission.predecessors.push_back(in_flight.back());
  for (const auto& [queue, ticket] : batch.after)
    if (auto held = static_cast<BatchQueue*>(queue)->submissions_.hold(ticket))
      submission.predecessors.push_back(std::move(held));
  BATON_TRY(
      starter_.prepare(batch, submission, in_flight.empty() ? nullptr : in_flight.back().get()));

  if (starter_.needs_ring() && !holds_ring_) {
    ring_ = BATON_TRY(pool_.acquire(ring_));
    holds_ring_ = true;
  }
  if (batch.records_times) {
    BATON_TRY(enable_profiling());
    submission.timed_from = WaitClock::now();
  }
  auto started = starter_.start(ring_);
  if (!started) [[unlikely]]
    return wait_for_what_started(submission, std::move(started.error()));
  return {};
}

// Both switches stay on: other queues may have timed work in flight.
Result<> BatchQueue::enable_profiling() {
  if (!gpu_.times_copies) {
    BATON_TRY(BATON_HSA_CALL(gpu_.driver, hsa_amd_profiling_async_copy_enable, true));
    gpu_.times_copies = true;
  }
  return holds_ring_ ? ring_->enable_profiling() : Result<>();
}

// Waiting for the part that started lets the caller free the batch's memory, and use this queue
// again.
Failure BatchQueue::wait_for_what_started(Submission& submission, Error error) {
  if (starter_.has_started()) {
    if (error.kind == ErrorKind::out_of_resources) error.kind = ErrorKind::other;
    if (gpu_.is_usable() && starter_.close_started_part())
      wait_until_done(submission, submissions_.latest());
  }
  // A call that fails on a lost device does not say why.
  if (gpu_.health.has_failed()) {
    const std::string cause = gpu_.health.failure().value().message;
    if (cause != error.message) return fail("{}: {}", error.message, cause);
  }
  return Failure(std::move(error));
}

Result<bool> BatchQueue::poll(v2::Ticket ticket) {
  if (const auto unretired = submissions_.through(ticket); !unretired.empty() && gpu_.is_usable()) {
    Submission& submission = *unretired.back();
    const auto value = gpu_.driver.hsa_signal_load_scacquire(submission.done());
    check_copy_status(gpu_, value);
    if (value > 0) {
      if (!submission.limit) submission.limit.emplace(gpu_);
      if (submission.limit->has_passed()) look_for_trouble(ticket, *submission.limit);
      if (!gpu_.health.has_failed()) return false;
    }
  }
  BATON_TRY(retire_through(ticket));
  return true;
}

Result<> BatchQueue::wait(v2::Ticket ticket) {
  if (const auto unretired = submissions_.through(ticket); !unretired.empty())
    wait_until_done(*unretired.back(), ticket);
  return retire_through(ticket);
}

// Also returns once the device is unusable. `ticket` covers the batches that may hold this one up.
//
// Nearly every wait ends in its first call, so the clock is read only after that. The first call is
// taken to have used up its timeout; if it ended early, the wait merely starts sleeping sooner.
void BatchQueue::wait_until_done(Submission& submission, v2::Ticket ticket) {
  if (!submission.limit) submission.limit.emplace(gpu_);
  const Seconds longest =
      gpu_.options.wait_limit.count() > 0 ? between_looks_under_a_limit : between_looks;
  const Seconds first_spin = std::min<Seconds>(gpu_.spin_time, longest);
  std::optional<WaitClock::time_point> first_resumed;
  for (Seconds spin = first_spin; gpu_.is_usable();) {
    const bool spins = spin > Seconds(0);
    const auto value = wait_for_signal(gpu_, submission.done(), spins ? spin : longest, spins);
    if (value < 1) return check_copy_status(gpu_, value);

    const auto now = WaitClock::now();
    if (!first_resumed) first_resumed = now;
    const Seconds resumed_for = now - *first_resumed;
    spin = std::min<Seconds>(gpu_.spin_time - first_spin - resumed_for, longest);
    // A wait may also end early for no reason, which is not worth a look.
    if ((resumed_for >= Seconds(1) || submission.limit->has_passed()) && gpu_.is_usable()) {
      look_for_trouble(ticket, *submission.limit);
      submission.look_for_trouble(*submission.limit);
    }
  }
}

// The first cause is the one that is reported, so this names the oldest batch that is stuck.
void BatchQueue::look_for_trouble(v2::Ticket ticket, const WaitLimit& limit) const {
  for (const auto& submission : submissions_.through(ticket)) submission->look_for_trouble(limit);
}

// On a failed device even a batch that completed is an error: its accesses may have been dropped.
Result<> BatchQueue::retire_through(v2::Ticket ticket) {
  submissions_.retire_through(ticket, [&](v2::Ticket own, Submission& submission) {
    if (submission.timed_from && gpu_.is_usable()) times_.keep(own, read_times(gpu_, submission));
    submission.end();
  });
  release_ring_if_idle();
  return gpu_.check_usable();
}

void BatchQueue::release_ring_if_idle() {
  if (!is_interop_ && submissions_.in_flight().empty() && std::exchange(holds_ring_, false))
    HardwareQueuePool::release(*ring_);
}

// The upload counter raises no interrupt, and ROCr objects to a host's wait on such a signal. So
// this polls, with naps once the time for spinning is over.
Result<> BatchQueue::wait_for_uploads(v2::Ticket ticket) {
  const auto submission = submissions_.hold(ticket);
  if (!submission || submission->uploaded.signal.handle == 0) return gpu_.check_usable();
  const auto [signal, target] = submission->uploaded;
  const WaitLimit limit(gpu_);
  for (std::optional<WaitClock::time_point> naps_from; gpu_.is_usable();) {
    const auto value = gpu_.driver.hsa_signal_load_scacquire(signal);
    check_copy_status(gpu_, value);
    if (value <= target) break;
    if (limit.has_passed())
      gpu_.health.fail(fmt::format("the wait limit of {} s passed while waiting for uploads",
                                   gpu_.options.wait_limit.count()));
    const auto now = WaitClock::now();
    if (!naps_from) naps_from = now + gpu_.spin_time;
    if (now < *naps_from)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(upload_wait_nap);
  }
  return gpu_.check_usable();
}

}  // namespace baton::amdgpu
