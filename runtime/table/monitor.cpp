#include "runtime/table/monitor.h"

#include <emmintrin.h>

#include "common/base/no_cancellation.h"

namespace baton {

// The lock is held for a fraction of the time that a sleep and a wake-up take.
void Monitor::lock() {
  constexpr int max_spins = 200;
  for (int spins = 0; spins < max_spins; ++spins) {
    if (mutex_.try_lock()) [[likely]]
      return;
    _mm_pause();
  }
  mutex_.lock();
}

void Monitor::unlock() { mutex_.unlock(); }

void Monitor::wait() {
  const NoCancellation guard;
  std::unique_lock held(mutex_, std::adopt_lock);
  ++waiters_;
  changed_.wait(held);  // NOLINT(bugprone-spuriously-wake-up-functions): the callers loop.
  --waiters_;
  static_cast<void>(held.release());
}

void Monitor::notify_all() {
  if (waiters_ > 0) changed_.notify_all();
}

void Monitor::forget_waiters() {
  std::construct_at(&changed_);
  waiters_ = 0;
}

}  // namespace baton
