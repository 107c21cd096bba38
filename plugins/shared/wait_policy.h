// How the built-in GPU plugins spend a wait. Spinning notices the end soonest; sleeping leaves the
// core to other threads and ranks, and pays for an interrupt and a wake-up.
#pragma once

#include <chrono>

namespace baton {

struct WaitPolicy {
  bool sleeps = false;

  // Even without `sleeps`, a wait on an AMD GPU sleeps after this long, as in LLVM's runtime.
  std::chrono::microseconds amd_spin_time = std::chrono::seconds(2);
};

}  // namespace baton
