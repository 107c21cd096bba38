// A lock for bookkeeping, which is held for a fraction of the time that a sleep and a wake-up take.
#pragma once

#include <emmintrin.h>
#include <sched.h>

#include <atomic>
#include <thread>

#include "common/base/no_cancellation.h"

namespace baton {

class SpinLock {
 public:
  void lock() {
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }

  bool try_lock() { return !is_held_.exchange(true, std::memory_order_acquire); }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  // The holder may have lost its core, or be mapping a million items.
  [[gnu::noinline]] void wait_and_lock() {
    constexpr unsigned spins = 200, yields = 50;
    for (unsigned tries = 0; is_held_.load(std::memory_order_relaxed) || !try_lock(); ++tries) {
      if (tries < spins) {
        _mm_pause();
      } else if (tries < spins + yields) {
        sched_yield();
      } else {
        const NoCancellation guard;
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    }
  }

  std::atomic<bool> is_held_ = false;
};

}  // namespace baton
