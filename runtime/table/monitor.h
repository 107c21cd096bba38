// The table's lock, with a way to wait until something has changed.
//
// Threads meet nowhere else in the table, so its tests link a monitor of their own, which decides
// who runs next.
#pragma once

#include "common/base/spin_lock.h"

namespace baton {

class Monitor {
 public:
  void lock();
  void unlock();

  // These need the lock. The first gives it up meanwhile, and may return for no reason.
  void wait();
  void notify_all();

 private:
  SpinLock lock_;
  std::atomic<std::uint32_t> notifications_ = 0;
  bool has_waiters_ = false;
};

}  // namespace baton
