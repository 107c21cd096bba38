#include "stock/recorder.h"

#include "common/base/report.h"

namespace baton::rtl {
namespace {

// Stock uploads three things from memory that may be gone before it synchronizes:
// - device pointers to attach, out of its own tables;
// - firstprivate variables of up to 1 KiB each, packed with padding into a buffer that lasts until
//   just after the launch;
// - larger firstprivate variables of a deferred region, which nothing obliges the compiler to keep.
// Everything else is the program's, and stays put until the construct has ended.
constexpr std::size_t max_packed_bytes_per_argument = 2 * KiB;

std::size_t largest_short_lived_upload(const abi::KernelArguments& construct) {
  return construct.flags & abi::kernel_flag::nowait
             ? SIZE_MAX
             : construct.count * max_packed_bytes_per_argument;
}

}  // namespace

bool Mark::is_reached() const {
  return !recorder || recorder->finished_.load(std::memory_order_acquire) >= batch;
}

void Mark::wait() const {
  if (is_reached()) return;
  Recorder::Lock lock(recorder->mutex_);
  recorder->wait_for_batch(batch, lock);
}

void Recorder::upload(void* device, const void* host, std::size_t size, std::size_t dead_bytes) {
  const Lock lock = wait_for_phase(Phase::uploads);
  uploads_.add(byte_address(device), byte_address(host), size, dead_bytes);
  if (size <= sizeof(void*)) uploads_.keep_latest();
}

void Recorder::download(void* host, const void* device, std::size_t size) {
  const Lock lock = wait_for_phase(Phase::downloads);
  downloads_.add(byte_address(device), byte_address(host), size);
}

Result<Mark> Recorder::launch(const KernelPlan& plan, const Launch& shape, const LaunchCall& call) {
  const Lock lock = wait_for_phase(Phase::launch);
  uploads_.keep_untrusted(largest_short_lived_upload(*call.construct));
  arguments_.clear();
  if (call.has_hidden_argument) arguments_.push_back(BATON_TRY(prepare_environment(plan, shape)));
  for (std::size_t i = 0; i < call.construct->count; ++i)
    arguments_.push_back(reinterpret_cast<std::uintptr_t>(call.bases[i]) + call.offsets[i]);
  job_.launch = shape;
  job_.launch.kernel = plan.kernel;
  job_.launch.arguments = arguments_;
  return Mark{this, open_batch()};
}

// Gives the hidden argument.
Result<std::uint64_t> Recorder::prepare_environment(const KernelPlan& plan, const Launch& shape) {
  const std::size_t size = plan.environment_bytes(shape);
  if (size == 0) return no_launch_environment;
  environment_ = BATON_TRY(context_.memory(MemoryKind::device).allocate(size));
  const auto address = reinterpret_cast<std::uintptr_t>(environment_.address);
  const LaunchEnvironmentHeader header = plan.environment_header(shape, address);
  uploads_.add(environment_.address, byte_address(header.data()), sizeof header);
  uploads_.keep_latest();
  return address;
}

Mark Recorder::mark_mapped_copy() {
  const Lock lock(mutex_);
  if (phase_ == Phase::uploads) uploads_.trust_latest();
  return phase_ == Phase::empty ? Mark{} : Mark{this, open_batch()};
}

void Recorder::wait() {
  Lock lock(mutex_);
  if (phase_ != Phase::empty) wait_for_batch(open_batch(), lock);
}

bool Recorder::poll() {
  Lock lock(mutex_);
  if (phase_ != Phase::empty && !is_driven_) drive(Drive::poll, lock);
  return phase_ == Phase::empty;
}

Recorder::Lock Recorder::wait_for_phase(Phase phase) {
  Lock lock(mutex_);
  if (phase < phase_ || (phase == Phase::launch && phase_ == Phase::launch))
    wait_for_batch(open_batch(), lock);
  phase_ = phase;
  return lock;
}

void Recorder::wait_for_batch(std::uint64_t batch, Lock& lock) {
  while (open_batch() <= batch) {
    if (is_driven_) {
      driver_left_.wait(lock);
    } else {
      drive(Drive::wait, lock);
    }
  }
}

void Recorder::drive(Drive how, Lock& lock) {
  const bool is_started = std::exchange(phase_, Phase::submitted) == Phase::submitted;
  is_driven_ = true;
  lock.unlock();
  const auto is_done = run_job(how, is_started);
  if (!is_done) report_fatal(fmt::format("on {}: {}", name_, is_done.error().message));
  lock.lock();
  is_driven_ = false;
  if (*is_done) {
    phase_ = Phase::empty;
    finished_.store(open_batch(), std::memory_order_release);
  }
  driver_left_.notify_all();
}

Result<bool> Recorder::run_job(Drive how, bool is_started) {
  BlockCache& device_memory = context_.memory(MemoryKind::device);
  if (!is_started) {
    uploads_.plan(device_memory, job_.uploads);
    downloads_.plan(device_memory, job_.downloads);
    BATON_TRY(job_.start(how == Drive::wait ? Blocking::allowed : Blocking::forbidden));
  }
  if (how == Drive::wait) {
    BATON_TRY(job_.wait());
  } else if (!BATON_TRY(job_.poll())) {
    return false;
  }
  uploads_.clear();
  downloads_.clear();
  if (environment_.address) device_memory.release(std::exchange(environment_, {}));
  return true;
}

}  // namespace baton::rtl
