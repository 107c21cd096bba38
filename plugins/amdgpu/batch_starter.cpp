#include "plugins/amdgpu/batch_starter.h"

#include <algorithm>
#include <cstring>

namespace baton::amdgpu {
namespace {

using Readers = PacketList::Readers;

constexpr std::size_t kernarg_alignment = 64;
constexpr std::size_t max_fill_pattern_bytes = 1 << 20;
constexpr std::size_t max_dispatches_per_batch = 3;

std::size_t align_kernargs(std::size_t bytes) {
  return (bytes + kernarg_alignment - 1) & ~(kernarg_alignment - 1);
}

}  // namespace

Result<> BatchStarter::prepare(const v2::Batch& batch, Submission& submission,
                               const Submission* previous) {
  batch_ = &batch;
  submission_ = &submission;
  ahead_in_ring_ = previous && previous->ends_in_ring ? previous : nullptr;

  std::size_t kernarg_bytes = 0;
  const auto* kernel =
      batch.launch ? static_cast<const LoadedKernel*>(batch.launch->kernel) : nullptr;
  if (kernel) {
    BATON_TRY(kernel->check(*batch.launch));
    kernarg_bytes = std::max(align_kernargs(kernel->kernarg_bytes()), kernarg_alignment);
  }
  uploads_ = {batch.uploads, batch.fills};
  downloads_ = {batch.downloads};
  if (!batch.fills.empty() && !copy_kernel_) BATON_TRY(turn_fills_into_uploads());
  BATON_TRY(plan_phase(uploads_, kernarg_bytes));
  BATON_TRY(plan_phase(downloads_, kernarg_bytes));
  submission.kernel = kernel;
  submission.kernel_copies = uploads_.kernel_copies + downloads_.kernel_copies;

  // A lone engine copy can carry `done` itself, and wait for a few predecessors.
  const std::size_t engine_copies = uploads_.engine_copies + downloads_.engine_copies;
  const std::size_t predecessors = submission.predecessors.size();
  needs_ring_ = kernel || submission.kernel_copies > 0 || engine_copies != 1 ||
                predecessors > max_copy_dependencies || shares_ring_with_program_;

  // One signal may lead from the ring to the engines in each of the two phases that copy.
  kernargs_ = BATON_TRY(submission.reserve_kernargs(kernarg_bytes));
  BATON_TRY(submission.reserve_signals((engine_copies > 0 ? engine_copies + 2 : 0) +
                                       (batch.records_times ? max_dispatches_per_batch : 0)));
  packets_.reserve(engine_copies + predecessors);
  submission.steps.reserve(engine_copies + max_dispatches_per_batch);
  return {};
}

// The driver's own fill blocks and cannot follow other work. So without the copy kernel, engines
// copy each fill from pinned memory that holds its value.
Result<> BatchStarter::turn_fills_into_uploads() {
  constexpr std::size_t values = 256;
  std::array<std::size_t, values> pattern_bytes{};
  std::array<std::size_t, values + 1> offsets{};
  for (const v2::Fill& fill : uploads_.fills) {
    if (fill.size == 0) return fail("a batch has an empty fill");
    std::size_t& bytes = pattern_bytes[std::to_integer<std::size_t>(fill.value)];
    bytes = std::clamp(fill.size, bytes, max_fill_pattern_bytes);
  }
  for (std::size_t value = 0; value < values; ++value)
    offsets[value + 1] = offsets[value] + pattern_bytes[value];
  std::byte* patterns = BATON_TRY(submission_->reserve_fill_patterns(offsets.back()));
  for (std::size_t value = 0; value < values; ++value)
    std::memset(patterns + offsets[value], static_cast<int>(value), pattern_bytes[value]);

  uploads_and_fills_.assign(uploads_.copies.begin(), uploads_.copies.end());
  for (const v2::Fill& fill : uploads_.fills)
    for (std::size_t at = 0; at < fill.size; at += max_fill_pattern_bytes)
      uploads_and_fills_.push_back({static_cast<std::byte*>(fill.to) + at,
                                    patterns + offsets[std::to_integer<std::size_t>(fill.value)],
                                    std::min(fill.size - at, max_fill_pattern_bytes)});
  uploads_ = {uploads_and_fills_};
  return {};
}

Result<> BatchStarter::plan_phase(PhasePlan& plan, std::size_t& kernarg_bytes) const {
  for (const Copy& copy : plan.copies) {
    // The driver accepts an empty copy, and never completes it.
    if (copy.size == 0) return fail("a batch has an empty copy");
    if (copy.route == Route::engine || copy.route == Route::device) {
      ++plan.engine_copies;
    } else if (copy.route == Route::kernel && copy_kernel_) {
      ++plan.kernel_copies;
      plan.kernel_bytes += copy.size;
    } else {
      return fail("a batch has a copy on a route that this device does not offer");
    }
  }
  for (const v2::Fill& fill : plan.fills) {
    if (fill.size == 0) return fail("a batch has an empty fill");
    ++plan.kernel_copies;
    plan.kernel_bytes += fill.size;
  }
  if (plan.kernel_copies == 0) return {};
  plan.kernarg_offset = kernarg_bytes;
  kernarg_bytes += align_kernargs(CopyKernel::kernarg_bytes(plan.kernel_copies, plan.kernel_bytes));
  return {};
}

Result<> BatchStarter::start(HardwareQueue* ring) {
  ring_ = ring;
  has_started_ = false;
  ring_awaits_predecessors_ = false;
  dispatches_to_time_.clear();
  packets_.begin(/*after_earlier_work=*/shares_ring_with_program_ || ahead_in_ring_ != nullptr);
  submission_->begin();

  BATON_TRY(start_uploads());
  if (batch_->marks_uploads && uploads_.engine_copies + uploads_.kernel_copies > 0) mark_uploads();
  if (const LoadedKernel* kernel = submission_->kernel) {
    kernel->write_arguments(*batch_->launch, ring_->handle(), kernargs_);
    kernel->write_dispatch(*batch_->launch, kernargs_,
                           add_dispatch(Phase::launch, Readers::anyone));
  }
  return start_downloads();
}

Result<> BatchStarter::start_uploads() {
  if (uploads_.engine_copies > 0)
    BATON_TRY(start_engine_copies(Phase::uploads, signals_for_engines(), !needs_ring_));
  if (!needs_ring_) return {};
  const bool only_the_launch_reads = submission_->kernel && !batch_->marks_uploads;
  add_copy_dispatch(Phase::uploads,
                    only_the_launch_reads ? Readers::later_dispatches : Readers::anyone);
  add_barriers_on_copies(Phase::uploads);
  return {};
}

// Without a launch, the end of the batch is soon enough.
void BatchStarter::mark_uploads() {
  if (!submission_->kernel) {
    submission_->uploaded = {submission_->done(), 0};
    return;
  }
  // A dispatch's times are kept in its signal, which it then cannot share with other batches.
  if (batch_->records_times && uploads_.engine_copies == 0) packets_.add_barrier();
  packets_.signal_last_packet(upload_counter_.get());
  submission_->uploaded = {upload_counter_.get(), --upload_counter_target_};
}

Result<> BatchStarter::start_downloads() {
  if (downloads_.engine_copies == 0) {
    if (!needs_ring_) return {};
    add_copy_dispatch(Phase::downloads, Readers::anyone);
    return publish_with_done();
  }

  const auto after = signals_for_engines();
  add_copy_dispatch(Phase::downloads, Readers::anyone);
  const bool ends_batch = downloads_.copies.size() == 1;
  BATON_TRY(start_engine_copies(Phase::downloads, after, ends_batch));
  if (ends_batch) return {};
  add_barriers_on_copies(Phase::downloads);
  return publish_with_done();
}

// The signals that put an engine copy behind all of the batch so far, and behind its predecessors.
std::span<const hsa_signal_t> BatchStarter::signals_for_engines() {
  const auto& predecessors = submission_->predecessors;
  if (packets_.packets().empty() && predecessors.size() <= max_copy_dependencies &&
      !shares_ring_with_program_) {
    std::ranges::transform(predecessors, engine_dependencies_.begin(), &Submission::done);
    return std::span(engine_dependencies_).first(predecessors.size());
  }
  add_barriers_on_predecessors();
  engine_dependencies_.front() = submission_->arm_next_signal();
  packets_.signal_completion(engine_dependencies_.front());
  return std::span(engine_dependencies_).first(1);
}

// Each copy has a signal of its own: over links without 64-bit atomics, an engine cannot count one
// down. The agents choose the engine. The driver would run a copy between two GPUs on the source,
// which has no access to our memory, so such a copy names this GPU twice.
Result<> BatchStarter::start_engine_copies(Phase phase, std::span<const hsa_signal_t> after,
                                           bool ends_batch) {
  BATON_TRY(publish());  // A copy may depend only on packets whose doorbell has rung.
  const hsa_agent_t device = gpu_.agent.handle;
  const hsa_agent_t host = gpu_.agent.nearest_host.handle;
  const bool uploads = phase == Phase::uploads;
  for (const Copy& copy : uploads ? uploads_.copies : downloads_.copies) {
    if (copy.route == Route::kernel) continue;
    const hsa_agent_t to = uploads ? device : host;
    const hsa_agent_t from = uploads && copy.route == Route::engine ? host : device;
    const hsa_signal_t signal = ends_batch ? submission_->done() : submission_->arm_next_signal();
    BATON_TRY(BATON_HSA_CALL(gpu_.driver, hsa_amd_memory_async_copy, copy.to, to, copy.from, from,
                             copy.size, after.size(), after.empty() ? nullptr : after.data(),
                             signal));
    has_started_ = true;
    submission_->steps.push_back({signal, phase, /*is_engine_copy=*/true});
  }
  return {};
}

hsa_kernel_dispatch_packet_t& BatchStarter::add_dispatch(Phase phase, Readers readers) {
  add_barriers_on_predecessors();
  if (batch_->records_times) dispatches_to_time_.emplace_back(packets_.packets().size(), phase);
  return packets_.add_dispatch(readers);
}

void BatchStarter::add_copy_dispatch(Phase phase, Readers readers) {
  const PhasePlan& plan = phase == Phase::uploads ? uploads_ : downloads_;
  if (plan.kernel_copies == 0) return;
  copy_kernel_->write_dispatch(plan.copies, plan.fills, plan.kernel_bytes,
                               kernargs_ + plan.kernarg_offset, add_dispatch(phase, readers));
}

void BatchStarter::add_barriers_on_predecessors() {
  if (std::exchange(ring_awaits_predecessors_, true)) return;
  for (const auto& predecessor : submission_->predecessors)
    if (predecessor.get() != ahead_in_ring_) packets_.add_dependency(predecessor->done());
}

// The copies follow the predecessors, so later packets need no barriers on those.
void BatchStarter::add_barriers_on_copies(Phase phase) {
  for (const Submission::Step& step : submission_->steps) {
    if (step.phase != phase || !step.is_engine_copy) continue;
    packets_.add_dependency(step.signal);
    ring_awaits_predecessors_ = true;
  }
}

Result<> BatchStarter::publish_with_done() {
  add_barriers_on_predecessors();
  packets_.signal_completion(submission_->done());
  submission_->ends_in_ring = true;
  return publish();
}

Result<> BatchStarter::publish() {
  if (packets_.packets().empty()) return {};
  for (const auto& [place, phase] : dispatches_to_time_) {
    hsa_signal_t& signal = packets_.completion_signal(place);
    if (signal.handle == 0) signal = submission_->arm_next_signal();
    submission_->steps.push_back({signal, phase, /*is_engine_copy=*/false});
  }
  dispatches_to_time_.clear();
  submission_->flush_kernargs();
  has_started_ = true;
  BATON_TRY(ring_->publish(packets_.packets()));
  packets_.clear();
  return {};
}

// Nothing that has started depends on what has not, so it runs to its end. A batch that needs no
// ring has only one step, and so never comes here.
Result<> BatchStarter::close_started_part() {
  add_barriers_on_copies(Phase::uploads);
  add_barriers_on_copies(Phase::downloads);
  return publish_with_done();
}

}  // namespace baton::amdgpu
