// Objects that are reused and never destroyed, so that a stale pointer to one stays safe to follow.
// Any thread may call.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

namespace baton::rtl {

template <class T>
class Pool {
 public:
  // The arguments are used only if a new object is needed.
  template <class... Arguments>
  T& take(Arguments&... arguments) {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return all_.emplace_back(arguments...);
    T& object = *idle_.back();
    idle_.pop_back();
    return object;
  }

  void give_back(T& object) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(&object);
  }

 private:
  std::mutex mutex_;
  std::deque<T> all_;
  std::vector<T*> idle_;
};

}  // namespace baton::rtl
