#include "runtime/table/monitor.h"

namespace baton {

void Monitor::lock() { lock_.lock(); }
void Monitor::unlock() { lock_.unlock(); }

void Monitor::wait() {
  const NoCancellation guard;
  const std::uint32_t seen = notifications_.load(std::memory_order_relaxed);
  has_waiters_ = true;
  unlock();
  notifications_.wait(seen);
  lock();
}

void Monitor::notify_all() {
  if (!has_waiters_) return;
  has_waiters_ = false;
  ++notifications_;
  notifications_.notify_all();
}

}  // namespace baton
