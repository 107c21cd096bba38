// What has been learnt of target tasks' bodies by running them. Any thread may call.
//
// A construct whose `if` is false gets a body of plain host code, which looks like any other until
// it has run once.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "runtime/program/libomp.h"
#include "runtime/program/registry.h"

namespace baton::tasks {

struct Body {
  enum class Kind : std::uint8_t { unknown, offloads, host_code };

  // A construct on the CPU that takes less than this is over before a helper thread has woken.
  static constexpr std::chrono::microseconds short_time{30};
  static constexpr unsigned short_runs_needed = 3;

  Kind kind = Kind::unknown;
  bool is_better_late = false;  // See TargetTask::run_body.
  unsigned short_runs = 0;      // On the CPU, since it was last long twice in a row.
  std::size_t most_work = 0;    // In one of those.
  bool was_long = false;        // Once may mean no more than that the thread was interrupted.

  bool is_short_for(std::optional<std::size_t> work) const {
    return work && short_runs >= short_runs_needed && *work / 2 <= most_work;
  }
};

class Bodies {
 public:
  Body find(libomp::Routine* routine) {
    const std::lock_guard lock(mutex_);
    return current(routine);
  }

  void note_kind(libomp::Routine* routine, Body::Kind kind, bool is_better_late) {
    const std::lock_guard lock(mutex_);
    Body& body = current(routine);
    body.kind = kind;
    body.is_better_late = is_better_late;
  }

  void note_run_on_cpu(libomp::Routine* routine, std::size_t work, std::chrono::nanoseconds time) {
    const std::lock_guard lock(mutex_);
    Body& body = current(routine);
    const bool was_long = std::exchange(body.was_long, time >= Body::short_time);
    if (!body.was_long) {
      body.short_runs = std::min(body.short_runs + 1, Body::short_runs_needed);
      body.most_work = std::max(body.most_work, work);
    } else if (was_long) {
      body.short_runs = body.most_work = 0;
    }
  }

 private:
  // Another library's code may take the address of one that has been closed.
  Body& current(libomp::Routine* routine) {
    if (const auto epoch = Registry::epoch(); std::exchange(epoch_, epoch) != epoch)
      bodies_.clear();
    return bodies_[routine];
  }

  std::mutex mutex_;
  std::uint64_t epoch_ = Registry::no_epoch;
  std::unordered_map<libomp::Routine*, Body> bodies_;
};

}  // namespace baton::tasks
