#include "plugins/amdgpu/batch_queue.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>

#include "plugins/amdgpu/memory.h"

namespace baton::amdgpu {
namespace {

constexpr std::size_t kernarg_alignment = 64;
constexpr std::size_t min_kernarg_capacity = 4096;

// Faults wake a waiter at once. It looks up this often for what nobody reports.
constexpr std::uint64_t seconds_between_looks = 10;

std::size_t align_kernargs(std::size_t bytes) {
  return (bytes + kernarg_alignment - 1) & ~(kernarg_alignment - 1);
}

Result<Signal> create_signal(const Gpu& gpu, std::uint64_t attributes) {
  hsa_signal_t signal{};
  BATON_TRY(BATON_HSA_CALL(gpu.driver, hsa_amd_signal_create, 0, 0, nullptr, attributes, &signal));
  return Signal(gpu, signal);
}

hsa_signal_t arm(const Gpu& gpu, const Signal& signal) {
  gpu.driver.hsa_signal_store_screlease(signal.get(), 1);
  return signal.get();
}

// If it was a fault that made the signal negative, that cause stands.
[[gnu::cold, gnu::noinline]] void report_failed_copy(Gpu& gpu, hsa_signal_value_t value) {
  gpu.health.fail(fmt::format("a copy engine failed with status {}", value));
}

}  // namespace

Result<std::unique_ptr<Queue>> BatchQueue::create(Gpu& gpu, HardwareQueuePool& pool,
                                                  const CopyKernel* copy_kernel, QueueUse use) {
  BATON_TRY(gpu.check_usable());
  Signal done = BATON_TRY(create_signal(gpu, 0));
  auto queue = std::make_unique<BatchQueue>(gpu, pool, copy_kernel, std::move(done));
  queue->ready_ = BATON_TRY(create_signal(gpu, HSA_AMD_SIGNAL_AMD_GPU_ONLY));
  if (use == QueueUse::interop) {
    queue->dedicated_ = BATON_TRY(pool.acquire_dedicated());
    queue->ring_ = queue->dedicated_;
  }
  return queue;
}

BatchQueue::BatchQueue(Gpu& gpu, HardwareQueuePool& pool, const CopyKernel* copy_kernel,
                       Signal done)
    : gpu_(gpu),
      pool_(pool),
      copy_kernel_(copy_kernel),
      done_(std::move(done)),
      waiter_(gpu.health, done_.get()) {
  packets_.reserve(0);
}

// A batch in flight is still using our signals and kernarg memory.
BatchQueue::~BatchQueue() {
  if (is_busy()) static_cast<void>(wait());
  if (dedicated_) HardwareQueuePool::release(*dedicated_);
}

void* BatchQueue::native_handle() { return dedicated_ ? dedicated_->handle() : nullptr; }

// Flattened, since its steps are so small that the calls between them would show in every region.
[[gnu::flatten]] Result<> BatchQueue::submit(const Batch& batch) {
  BATON_TRY(gpu_.check_usable());
  if (is_busy() && !BATON_TRY(poll())) return fail("the queue's previous batch has not completed");
  BATON_TRY(plan(batch));
  if (!needs_packets() && uploads_.engine_copies + downloads_.engine_copies == 0) return {};
  if (needs_packets() && !dedicated_) {
    ring_ = BATON_TRY(pool_.acquire(ring_));
    holds_pooled_ring_ = true;
  }

  signals_used_ = 0;
  has_started_ = false;
  limit_.reset();
  packets_.begin(/*after_earlier_work=*/dedicated_ != nullptr);
  arm(gpu_, done_);
  waiter_.busy = true;
  auto started = start(batch);
  if (!started) [[unlikely]]
    return wait_for_what_started(std::move(started.error()));
  return {};
}

Result<> BatchQueue::plan(const Batch& batch) {
  std::size_t kernarg_bytes = 0;
  kernel_ = batch.launch ? static_cast<const LoadedKernel*>(batch.launch->kernel) : nullptr;
  if (kernel_) {
    BATON_TRY(kernel_->check(*batch.launch));
    kernarg_bytes = std::max(align_kernargs(kernel_->kernarg_bytes()), kernarg_alignment);
  }
  uploads_ = downloads_ = {};
  if (!batch.uploads.empty()) BATON_TRY(plan_phase(batch.uploads, uploads_, kernarg_bytes));
  if (!batch.downloads.empty()) BATON_TRY(plan_phase(batch.downloads, downloads_, kernarg_bytes));

  if (kernarg_bytes > kernarg_capacity_) BATON_TRY(reserve_kernargs(kernarg_bytes));
  const auto signals = uploads_.engine_copies + downloads_.engine_copies;
  if (signals > copy_signals_.size()) BATON_TRY(reserve_signals(signals));
  return {};
}

Result<> BatchQueue::plan_phase(std::span<const Copy> copies, Phase& phase,
                                std::size_t& kernarg_bytes) const {
  for (const Copy& copy : copies) {
    // The driver accepts an empty copy, and never completes it.
    if (copy.size == 0) return fail("a batch has an empty copy");
    if (copy.route == Route::engine || copy.route == Route::device) {
      ++phase.engine_copies;
    } else if (copy.route == Route::kernel && copy_kernel_) {
      ++phase.kernel_copies;
      phase.kernel_bytes += copy.size;
    } else {
      return fail("a batch has a copy on a route that this device does not offer");
    }
  }
  if (phase.kernel_copies == 0) return {};
  phase.kernarg_offset = kernarg_bytes;
  kernarg_bytes +=
      align_kernargs(CopyKernel::kernarg_bytes(phase.kernel_copies, phase.kernel_bytes));
  return {};
}

Result<> BatchQueue::reserve_kernargs(std::size_t bytes) {
  const auto capacity = std::bit_ceil(std::max(bytes + 1, min_kernarg_capacity));
  const GpuAgent& agent = gpu_.agent;
  const std::array users = {agent.handle, agent.nearest_host.handle};
  void* memory = BATON_TRY(
      gpu_.has_arguments_on_device
          ? allocate_from_pool(gpu_.driver, agent.pool, capacity, users, executable_memory)
          : allocate_from_pool(gpu_.driver, agent.nearest_host.kernarg_pool, capacity,
                               {&agent.handle, 1}, executable_memory));
  kernargs_ = {gpu_, memory};
  kernarg_capacity_ = capacity - 1;
  return {};
}

Result<> BatchQueue::reserve_signals(std::size_t count) {
  packets_.reserve(count);
  while (copy_signals_.size() < count)
    copy_signals_.push_back(BATON_TRY(create_signal(gpu_, HSA_AMD_SIGNAL_AMD_GPU_ONLY)));
  return {};
}

bool BatchQueue::needs_packets() const {
  return kernel_ || dedicated_ || uploads_.kernel_copies + downloads_.kernel_copies > 0 ||
         uploads_.engine_copies + downloads_.engine_copies > 1;
}

Result<> BatchQueue::start(const Batch& batch) {
  if (uploads_.engine_copies > 0) {
    const bool ends_batch = !needs_packets();
    BATON_TRY(start_engine_copies(batch.uploads, Direction::upload, nullptr, ends_batch));
    if (ends_batch) return {};
  }
  add_copy_dispatch(batch.uploads, uploads_,
                    kernel_ ? PacketList::Readers::later_dispatches : PacketList::Readers::anyone);
  add_dependencies(0);
  if (kernel_) {
    kernel_->write_arguments(*batch.launch, ring_->handle(), kernargs());
    kernel_->write_dispatch(*batch.launch, kernargs(), packets_.add_dispatch());
  }
  if (downloads_.engine_copies > 0) return start_downloads(batch.downloads);
  add_copy_dispatch(batch.downloads, downloads_);
  return publish_with_done();
}

Result<> BatchQueue::start_downloads(std::span<const Copy> copies) {
  const hsa_signal_t ready = ready_.get();
  const bool follows_packets = !packets_.packets().empty() || dedicated_;
  if (follows_packets) packets_.signal_completion(arm(gpu_, ready_));
  add_copy_dispatch(copies, downloads_);
  if (!packets_.packets().empty()) {
    BATON_TRY(publish());
    packets_.clear();
  }

  const std::size_t first_signal = signals_used_;
  const bool ends_batch = copies.size() == 1;
  BATON_TRY(start_engine_copies(copies, Direction::download, follows_packets ? &ready : nullptr,
                                ends_batch));
  if (ends_batch) return {};
  add_dependencies(first_signal);
  return publish_with_done();
}

// Each copy has a signal of its own: over links without 64-bit atomics, an engine cannot count one
// down. The agents choose the engine. The driver would run a copy between two GPUs on the source,
// which has no access to our memory, so such a copy names this GPU twice.
Result<> BatchQueue::start_engine_copies(std::span<const Copy> copies, Direction direction,
                                         const hsa_signal_t* after, bool ends_batch) {
  const hsa_agent_t device = gpu_.agent.handle;
  const hsa_agent_t host = gpu_.agent.nearest_host.handle;
  for (const Copy& copy : copies) {
    if (copy.route == Route::kernel) continue;
    const hsa_agent_t to = direction == Direction::download ? host : device;
    const hsa_agent_t from =
        direction == Direction::upload && copy.route == Route::engine ? host : device;
    const hsa_signal_t signal = ends_batch ? done_.get() : arm(gpu_, copy_signals_[signals_used_]);
    BATON_TRY(BATON_HSA_CALL(gpu_.driver, hsa_amd_memory_async_copy, copy.to, to, copy.from, from,
                             copy.size, after ? 1 : 0, after, signal));
    has_started_ = true;
    if (!ends_batch) ++signals_used_;
  }
  return {};
}

void BatchQueue::add_copy_dispatch(std::span<const Copy> copies, const Phase& phase,
                                   PacketList::Readers readers) {
  if (phase.kernel_copies == 0) return;
  copy_kernel_->write_dispatch(copies, phase.kernel_bytes, kernargs() + phase.kernarg_offset,
                               packets_.add_dispatch(readers));
}

void BatchQueue::add_dependencies(std::size_t first_signal) {
  for (std::size_t i = first_signal; i < signals_used_; ++i)
    packets_.add_dependency(copy_signals_[i].get());
}

Result<> BatchQueue::publish_with_done() {
  packets_.signal_completion(done_.get());
  return publish();
}

Result<> BatchQueue::publish() {
  // Stores to device memory linger in the CPU's and the link's buffers, where the GPU could
  // overtake them. A read over the link returns only once all earlier stores have arrived.
  if (gpu_.has_arguments_on_device && kernargs()) [[unlikely]] {
    volatile std::byte* spare = kernargs() + kernarg_capacity_;
    _mm_sfence();
    *spare = {};
    _mm_mfence();
    [[maybe_unused]] const std::byte arrived = *spare;
  }
  has_started_ = true;
  return ring_->publish(packets_.packets());
}

// Nothing that has started depends on what has not, so it runs to its end. Waiting for that lets
// the caller free the batch's memory, and use this queue again.
Failure BatchQueue::wait_for_what_started(Error error) {
  if (has_started_ && error.kind == ErrorKind::out_of_resources) error.kind = ErrorKind::other;
  if (has_started_ && gpu_.is_usable()) {
    packets_.clear();
    add_dependencies(0);
    if (publish_with_done()) static_cast<void>(wait());
  }
  become_idle();
  // A call that fails on a lost device does not say why.
  if (gpu_.health.has_failed()) {
    const std::string cause = gpu_.health.failure().value().message;
    if (cause != error.message) return fail("{}: {}", error.message, cause);
  }
  return Failure(std::move(error));
}

Result<bool> BatchQueue::poll() {
  hsa_signal_value_t value = 0;
  if (is_busy() && gpu_.is_usable()) value = gpu_.driver.hsa_signal_load_scacquire(done_.get());
  if (value > 0) {
    if (!limit_) limit_.emplace(gpu_);
    if (!limit_->has_passed()) return false;
    look_for_trouble();
  }
  BATON_TRY(finish(value));
  return true;
}

[[gnu::flatten]] Result<> BatchQueue::wait() {
  if (!limit_) limit_.emplace(gpu_);
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  const bool is_limited = gpu_.options.wait_limit.count() > 0;
  const Seconds between_looks(is_limited ? 1 : seconds_between_looks);
  const auto start = Clock::now();
  for (Seconds waited(0); is_busy() && gpu_.is_usable();) {
    const bool spins = waited < gpu_.spin_time;
    const Seconds timeout =
        spins ? std::min<Seconds>(gpu_.spin_time - waited, between_looks) : between_looks;
    const auto value = gpu_.driver.hsa_signal_wait_scacquire(
        done_.get(), HSA_SIGNAL_CONDITION_LT, 1,
        static_cast<std::uint64_t>(timeout.count() * gpu_.driver.ticks_per_second()),
        spins ? HSA_WAIT_STATE_ACTIVE : HSA_WAIT_STATE_BLOCKED);
    if (value < 1) return finish(value);

    // A wait may also end early for no reason, which is not worth a look.
    waited = Clock::now() - start;
    if ((waited >= Seconds(1) || limit_->has_passed()) && gpu_.is_usable()) look_for_trouble();
  }
  return finish(0);
}

// On a failed device even a batch that completed is an error: its accesses may have been dropped.
Result<> BatchQueue::finish(hsa_signal_value_t done_value) {
  if (done_value < 0) report_failed_copy(gpu_, done_value);
  become_idle();
  return gpu_.check_usable();
}

// Giving up fails the device, since the batch may yet write to memory that the caller will reuse.
void BatchQueue::look_for_trouble() {
  for (std::size_t i = 0; i < signals_used_; ++i)
    if (const auto value = gpu_.driver.hsa_signal_load_scacquire(copy_signals_[i].get()); value < 0)
      report_failed_copy(gpu_, value);
  if (!limit_->has_passed()) return;

  const auto upload_signals = std::min(uploads_.engine_copies, signals_used_);
  const auto uploads =
      uploads_.engine_copies - upload_signals + count_unfinished(0, upload_signals);
  const auto downloads = downloads_.engine_copies - (signals_used_ - upload_signals) +
                         count_unfinished(upload_signals, signals_used_);
  gpu_.health.fail(fmt::format(
      "the wait limit of {} s passed while waiting for a batch with {}{} and {} copies by kernel; "
      "{} of {} engine uploads and {} of {} engine downloads are pending",
      gpu_.options.wait_limit.count(), kernel_ ? "kernel " : "no launch",
      kernel_ ? kernel_->name() : "", uploads_.kernel_copies + downloads_.kernel_copies, uploads,
      uploads_.engine_copies, downloads, downloads_.engine_copies));
}

std::size_t BatchQueue::count_unfinished(std::size_t first_signal, std::size_t end_signal) const {
  std::size_t count = 0;
  for (std::size_t i = first_signal; i < end_signal; ++i)
    if (gpu_.driver.hsa_signal_load_scacquire(copy_signals_[i].get()) != 0) ++count;
  return count;
}

void BatchQueue::become_idle() {
  waiter_.busy.store(false, std::memory_order_release);
  if (std::exchange(holds_pooled_ring_, false)) HardwareQueuePool::release(*ring_);
}

}  // namespace baton::amdgpu
