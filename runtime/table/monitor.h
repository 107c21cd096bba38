// The table's lock, with a way to wait until something has changed.
//
// Threads meet nowhere else in the table, so its tests link a monitor of their own, which decides
// who runs next.
#pragma once

#include <condition_variable>
#include <mutex>

namespace baton {

class Monitor {
 public:
  void lock();
  void unlock();

  // These need the lock. The first gives it up meanwhile, and may return for no reason.
  void wait();
  void notify_all();

  // For holding the table still across fork. The child then calls forget_waiters.
  std::mutex& mutex() { return mutex_; }
  void forget_waiters();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t waiters_ = 0;
};

}  // namespace baton
