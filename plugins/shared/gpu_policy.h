// The choices of the built-in GPU plugins that only hardware can settle. The defaults are those of
// LLVM's runtime or of the vendor's own.
#pragma once

#include <chrono>

namespace baton {

struct GpuPolicy {
  // Spinning notices the end of a wait soonest. Sleeping leaves the core to other threads and
  // ranks, and pays for an interrupt and a wake-up.
  bool waits_sleep = false;

  // Even a spinning wait on an AMD GPU sleeps after this long.
  std::chrono::microseconds amd_spin_time = std::chrono::seconds(2);

  // Spares each kernel a read over the host link, and costs the host one for each batch.
  bool amd_arguments_on_device = false;
};

}  // namespace baton
