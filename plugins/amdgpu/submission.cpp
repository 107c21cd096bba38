#include "plugins/amdgpu/submission.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>

#include "plugins/amdgpu/memory.h"

namespace baton::amdgpu {
namespace {

constexpr std::size_t min_buffer_bytes = 4096;

// The most that a submission keeps between batches.
constexpr std::size_t max_kept_signals = 256;
constexpr std::size_t max_kept_buffer_bytes = 1 << 20;

}  // namespace

// If it was a fault that made the signal negative, that cause stands.
void check_copy_status(Gpu& gpu, hsa_signal_value_t value) {
  if (value < 0) [[unlikely]]
    gpu.health.fail(fmt::format("a copy engine failed with status {}", value));
}

Result<std::shared_ptr<Submission>> Submission::create(Gpu& gpu) {
  return std::make_shared<Submission>(gpu, BATON_TRY(create_signal(gpu, 0, Wakes::the_host)));
}

Submission::Submission(Gpu& gpu, Signal done)
    : gpu_(gpu), done_(std::move(done)), waiter_(gpu.health, done_.get()) {
  predecessors.reserve(1);
}

Result<> Submission::reserve_signals(std::size_t count) {
  while (signals_.size() < count)
    signals_.push_back(BATON_TRY(create_signal(gpu_, 0, Wakes::nobody)));
  return {};
}

Result<std::byte*> Submission::reserve_kernargs(std::size_t bytes) {
  if (bytes <= kernargs_.capacity) return kernargs_.bytes();
  const auto size = std::bit_ceil(std::max(bytes + 1, min_buffer_bytes));
  const GpuAgent& agent = gpu_.agent;
  const std::array users = {agent.handle, agent.nearest_host.handle};
  void* memory =
      BATON_TRY(gpu_.has_arguments_on_device
                    ? allocate_from_pool(gpu_.driver, agent.pool, size, users, executable_memory)
                    : allocate_from_pool(gpu_.driver, agent.nearest_host.kernarg_pool, size,
                                         {&agent.handle, 1}, executable_memory));
  kernargs_ = {{gpu_, memory}, size - 1};
  return kernargs_.bytes();
}

Result<std::byte*> Submission::reserve_fill_patterns(std::size_t bytes) {
  if (bytes <= fill_patterns_.capacity) return fill_patterns_.bytes();
  const auto size = std::bit_ceil(std::max(bytes, min_buffer_bytes));
  void* memory = BATON_TRY(allocate_from_pool(gpu_.driver, gpu_.agent.nearest_host.pinned_pool,
                                              size, {&gpu_.agent.handle, 1}));
  fill_patterns_ = {{gpu_, memory}, size};
  return fill_patterns_.bytes();
}

void Submission::begin() {
  uploaded = {};
  ends_in_ring = false;
  gpu_.driver.hsa_signal_store_screlease(done(), 1);
  waiter_.busy = true;
}

hsa_signal_t Submission::arm_next_signal() {
  const hsa_signal_t signal = signals_[signals_used_++].get();
  gpu_.driver.hsa_signal_store_screlease(signal, 1);
  return signal;
}

// Stores to device memory linger in the CPU's and the link's buffers, where the GPU could overtake
// them. A read over the link returns only once all earlier stores have arrived.
void Submission::flush_kernargs() const {
  if (!gpu_.has_arguments_on_device || !kernargs_.bytes()) return;
  volatile std::byte* spare = kernargs_.bytes() + kernargs_.capacity;
  _mm_sfence();
  *spare = {};
  _mm_mfence();
  [[maybe_unused]] const std::byte arrived = *spare;
}

void Submission::look_for_trouble(const WaitLimit& limit) const {
  for (const Step& step : steps)
    check_copy_status(gpu_, gpu_.driver.hsa_signal_load_scacquire(step.signal));
  if (!limit.has_passed() || gpu_.driver.hsa_signal_load_scacquire(done()) == 0) return;
  gpu_.health.fail(fmt::format(
      "the wait limit of {} s passed while waiting for a batch with {}{} and {} copies by kernel; "
      "{} engine uploads and {} engine downloads are pending",
      gpu_.options.wait_limit.count(), kernel ? "kernel " : "no launch",
      kernel ? kernel->name() : "", kernel_copies, describe_pending_copies(Phase::uploads),
      describe_pending_copies(Phase::downloads)));
}

std::string Submission::describe_pending_copies(Phase phase) const {
  std::size_t copies = 0;
  std::size_t pending = 0;
  for (const Step& step : steps) {
    if (step.phase != phase || !step.is_engine_copy) continue;
    ++copies;
    if (gpu_.driver.hsa_signal_load_scacquire(step.signal) != 0) ++pending;
  }
  return fmt::format("{} of {}", pending, copies);
}

void Submission::end() {
  waiter_.busy.store(false, std::memory_order_release);
  predecessors.clear();
  steps.clear();
  timed_from.reset();
  limit.reset();
  signals_used_ = 0;
  if (signals_.size() > max_kept_signals) {
    signals_.resize(max_kept_signals);
    signals_.shrink_to_fit();
    steps.shrink_to_fit();
  }
  for (Buffer* buffer : {&kernargs_, &fill_patterns_})
    if (buffer->capacity > max_kept_buffer_bytes) *buffer = {};
}

}  // namespace baton::amdgpu
