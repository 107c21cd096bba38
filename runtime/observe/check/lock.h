// The one lock over all of the checker's state.
//
// The fault handler takes it too. So whoever holds it opens a section's pages before touching them,
// and runs no kernel and no copy. It comes before the loader's lock, and after all others.
#pragma once

#include <mutex>

namespace baton::observe::check {

class Lock {
 public:
  Lock() { acquire(); }
  ~Lock() { release(); }
  Lock(const Lock&) = delete;

  static bool is_held_here() { return is_held_here_; }

  // For holding it across fork.
  static void acquire() {
    mutex_.lock();
    is_held_here_ = true;
  }
  static void release() {
    is_held_here_ = false;
    mutex_.unlock();
  }

 private:
  static constinit inline std::mutex mutex_;
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local bool is_held_here_ =
      false;
};

}  // namespace baton::observe::check
