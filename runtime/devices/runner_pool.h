// The objects that run a device's constructs, while no thread is using them. Any thread may call.
#pragma once

#include "common/base/thresholds.h"
#include "runtime/table/mapping_table.h"

namespace baton {

class RunnerPool {
 public:
  // Null if none is idle. The caller then makes one, with the next number.
  Claim::Runner* take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    Claim::Runner* runner = idle_.back();
    idle_.pop_back();
    return runner;
  }
  std::uint32_t next_number() { return count_++; }

  void give_back(Claim::Runner& runner) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(&runner);
  }

  // Counts parked constructs. False if there are too many already.
  bool try_enter_background() {
    if (in_background_.fetch_add(1, std::memory_order_relaxed) < max_batches_in_background)
      return true;
    leave_background();
    return false;
  }
  void leave_background() { in_background_.fetch_sub(1, std::memory_order_relaxed); }

  // For holding the pool still across fork.
  std::mutex& mutex() { return mutex_; }

 private:
  std::mutex mutex_;
  std::vector<Claim::Runner*> idle_;
  std::atomic<std::uint32_t> count_ = 0;
  std::atomic<std::size_t> in_background_ = 0;
};

}  // namespace baton
