// What the parts of an open device share, and the owner of each driver handle.
#pragma once

#include <chrono>
#include <utility>

#include "baton/v2/plugin.h"
#include "plugins/amdgpu/health.h"
#include "plugins/amdgpu/topology.h"

namespace baton::amdgpu {

struct Gpu {
  Gpu(const Driver& driver, const GpuAgent& agent, const DeviceOptions& options,
      v2::GpuPolicy policy)
      : driver(driver),
        agent(agent),
        options(options),
        spin_time(policy.waits_sleep ? std::chrono::microseconds(0) : policy.spin_time),
        has_arguments_on_device(policy.arguments_on_device),
        health(driver, agent.handle, agent.info.uid) {}

  bool is_usable() const { return !health.has_failed() && driver.is_running(); }

  Result<> check_usable() const {
    if (health.has_failed()) [[unlikely]]
      return health.failure();
    return driver.check_running();
  }

  const Driver& driver;
  const GpuAgent& agent;
  const DeviceOptions options;
  const std::chrono::microseconds spin_time;  // Of each wait, before it sleeps.
  const bool has_arguments_on_device;
  Health health;
  std::atomic<bool> times_copies = false;
};

// Times one wait against DeviceOptions::wait_limit. Without a limit it never reads the clock.
class WaitLimit {
 public:
  explicit WaitLimit(const Gpu& gpu) : limit_(gpu.options.wait_limit) {
    if (limit_.count() > 0) start_ = Clock::now();
  }

  bool has_passed() const {
    return limit_.count() > 0 &&
           std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start_) >= limit_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  std::chrono::seconds limit_;
  Clock::time_point start_;
};

// A failed device keeps what it has, since abandoned work may still be using it.
template <class Handle, auto Destroy>
class Owned {
 public:
  Owned() = default;
  Owned(const Gpu& gpu, Handle handle) : gpu_(&gpu), handle_(handle) {}
  Owned(Owned&& other) noexcept { swap(other); }
  Owned& operator=(Owned&& other) noexcept {
    Owned(std::move(other)).swap(*this);
    return *this;
  }
  ~Owned() {
    if (gpu_ && gpu_->is_usable()) (gpu_->driver.*Destroy)(handle_);
  }

  Handle get() const { return handle_; }

 private:
  void swap(Owned& other) noexcept {
    std::swap(gpu_, other.gpu_);
    std::swap(handle_, other.handle_);
  }

  const Gpu* gpu_ = nullptr;
  Handle handle_{};
};

using Signal = Owned<hsa_signal_t, &Driver::hsa_signal_destroy>;
using PoolMemory = Owned<void*, &Driver::hsa_amd_memory_pool_free>;

// A signal that wakes the host raises an interrupt, and takes one of the process's 4,096 events.
// The host may only poll any other.
enum class Wakes : std::uint8_t { nobody, the_host };

inline Result<Signal> create_signal(const Gpu& gpu, hsa_signal_value_t value, Wakes wakes) {
  hsa_signal_t signal{};
  BATON_TRY(BATON_HSA_CALL(gpu.driver, hsa_amd_signal_create, value, 0, nullptr,
                           wakes == Wakes::nobody ? HSA_AMD_SIGNAL_AMD_GPU_ONLY : 0, &signal));
  return Signal(gpu, signal);
}

}  // namespace baton::amdgpu
