#include "sim/core/scheduler.h"

#include <dirent.h>
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <thread>
#include <utility>

#include "sim/core/choices.h"
#include "sim/core/counters.h"
#include "sim/core/report.h"

namespace baton::sim {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestDawdle = 3ms;
constexpr std::chrono::microseconds kShortestNap = 50us;
constexpr std::chrono::microseconds kLongestNap = 2ms;
constexpr auto kDeadlockCheckPeriod = 100ms;
// How long nothing may happen before a wait that might still end is taken for a deadlock: one
// that keeps timing out and resuming, and one that a sleeping thread of the program could end.
constexpr auto kPatienceWithTimeouts = 3s;
constexpr auto kPatienceWithOtherThreads = 10s;

struct ThreadCensus {
  size_t total = 0;
  size_t awake = 0;
};

ThreadCensus count_threads() {
  ThreadCensus census;
  DIR* tasks = opendir("/proc/self/task");
  if (tasks == nullptr) return census;
  while (const dirent* task = readdir(tasks)) {
    if (task->d_name[0] == '.') continue;
    const std::string path = std::string("/proc/self/task/") + task->d_name + "/stat";
    std::FILE* file = std::fopen(path.c_str(), "re");
    if (file == nullptr) continue;
    char line[128] = {};
    const char* name_end = std::fgets(line, sizeof line, file) ? std::strrchr(line, ')') : nullptr;
    std::fclose(file);
    ++census.total;
    if (name_end == nullptr || name_end[2] != 'S') ++census.awake;
  }
  closedir(tasks);
  return census;
}

// The wait that this thread last left before it was over.
struct UnfinishedWait {
  const void* subject = nullptr;
  uint64_t changes_seen = 0;
  std::chrono::steady_clock::duration stuck_for{};
};
thread_local UnfinishedWait unfinished_wait;

}  // namespace

struct Scheduler::Sleeper {
  const std::function<bool()>& is_over;
  std::condition_variable wakeup;
};

Scheduler& scheduler() {
  // Never destroyed: programs call a driver from their destructors.
  static Scheduler& instance = *new Scheduler;
  return instance;
}

Scheduler::Unlocked::Unlocked() { scheduler().mutex_.unlock(); }
Scheduler::Unlocked::~Unlocked() { scheduler().mutex_.lock(); }

void Scheduler::add(Actor& actor) {
  actors_.push_back(&actor);
  if (std::exchange(started_, true)) return;
  std::thread([this] { run_devices(); }).detach();
}

void Scheduler::remove(Actor& actor) {
  std::erase(actors_, &actor);
  Lock held(mutex_, std::adopt_lock);
  step_finished_.wait(held, [&] { return stepping_ != &actor; });
  held.release();
  notify();  // The round in progress may have skipped the actor that moved up.
}

void Scheduler::notify_hosts() {
  ++changes_;
  wake_sleepers();
}

void Scheduler::notify() {
  notify_hosts();
  if (!std::exchange(notified_, true)) device_wakeup_.notify_one();
}

void Scheduler::hurry() {
  if (notified_ && !std::exchange(hurried_, true)) device_wakeup_.notify_one();
}

void Scheduler::run_devices() {
  pthread_setname_np(pthread_self(), "baton-sim");
  const bool dawdles = seed_has("work starts as late as possible");
  auto nap = kShortestNap;
  Lock held(mutex_);
  for (;;) {
    notified_ = hurried_ = devices_idle_ = false;
    const Step activity = step_all();
    if (activity == Step::Advanced || notified_) {
      nap = kShortestNap;
    } else if (activity == Step::Polling) {
      device_wakeup_.wait_for(held, nap, [&] { return notified_; });
      nap = std::min(2 * nap, kLongestNap);
    } else {
      devices_idle_ = activity == Step::Idle;
      device_wakeup_.wait(held, [&] { return notified_; });
      if (dawdles) {
        device_wakeup_.wait_for(held, kLongestDawdle,
                                [&] { return hurried_ || waiting_hosts_ > 0; });
      }
    }
  }
}

Step Scheduler::step_all() {
  Step activity = Step::Idle;
  // Actors come and go while one of them has dropped the mutex, hence the indices.
  const size_t first = pick(actors_.size());
  for (size_t turn = 0; turn < actors_.size(); ++turn) {
    stepping_ = actors_[(first + turn) % actors_.size()];
    const Step step = stepping_->step();
    stepping_ = nullptr;
    step_finished_.notify_all();
    activity = std::max(activity, step);
    if (step != Step::Advanced) continue;
    notify_hosts();
    if (chance(2)) break;  // Lets one actor get well ahead of another.
  }
  return activity;
}

void Scheduler::wake_sleepers() {
  for (Sleeper* sleeper : sleepers_) {
    if (sleeper->is_over()) sleeper->wakeup.notify_one();
  }
}

void Scheduler::sleep(Sleeper& sleeper, std::optional<Clock::duration> limit) {
  sleepers_.push_back(&sleeper);
  Lock held(mutex_, std::adopt_lock);
  if (limit) {
    sleeper.wakeup.wait_for(held, *limit, std::cref(sleeper.is_over));
  } else {
    sleeper.wakeup.wait(held, std::cref(sleeper.is_over));
  }
  held.release();
  std::erase(sleepers_, &sleeper);
}

void Scheduler::park(const std::function<bool()>& has_work,
                     std::optional<std::chrono::nanoseconds> limit) {
  Sleeper sleeper{has_work};
  sleep(sleeper, limit);
}

bool Scheduler::wait(const Wait& wait) {
  UnfinishedWait& progress = unfinished_wait;
  if (wait.subject == nullptr || progress.subject != wait.subject) {
    count(Counter::waits);
    if (wait.hidden) count(Counter::hidden_waits);
    progress = {wait.subject, changes_};
  }
  hurry();
  ++waiting_hosts_;
  Sleeper sleeper{wait.is_over};
  Clock::duration left = wait.timeout.value_or(Clock::duration::max());
  while (!wait.is_over() && left > 0ns) {
    if (progress.stuck_for >= kDeadlockCheckPeriod) check_for_deadlock(wait, progress.stuck_for);
    const auto period = std::min<Clock::duration>(left, kDeadlockCheckPeriod);
    sleep(sleeper, period);
    left -= period;
    const bool quiet = devices_idle_ && !notified_ && progress.changes_seen == changes_;
    progress.stuck_for = quiet ? progress.stuck_for + period : 0ns;
    progress.changes_seen = changes_;
  }
  --waiting_hosts_;
  if (!wait.is_over()) return false;
  progress = {};
  return true;
}

void Scheduler::check_for_deadlock(const Wait& wait, Clock::duration stuck_for) const {
  if (!devices_idle_ || notified_) return;
  if (std::ranges::any_of(sleepers_, [](Sleeper* sleeper) { return sleeper->is_over(); })) return;
  const ThreadCensus threads = count_threads();
  const size_t blocked_here = sleepers_.size() + 1 + (started_ ? 1 : 0);
  if (threads.total == blocked_here) {
    if ((wait.timeout || waiting_hosts_ > 1) && stuck_for < kPatienceWithTimeouts) return;
  } else if (threads.awake > 1 || stuck_for < kPatienceWithOtherThreads) {
    return;
  }
  violation("deadlock", "no device or thread can end this host wait: {}",
            wait.describe ? wait.describe() : "(no detail)");
}

}  // namespace baton::sim
