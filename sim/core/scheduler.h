// The thread that plays every device, and the host's waits for it.
//
// One mutex guards the scheduler and all of a driver's state. Every member but lock() needs it
// held. Actors are stepped with it held, and drop it (see Unlocked) while they run a kernel.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace baton::sim {

// In rising order of activity.
enum class Step {
  Idle,      // Nothing to do until a driver call or another actor changes something.
  Hung,      // As Idle, but on purpose: waits for it are not reported as deadlock.
  Polling,   // Waiting for a change that no driver call announces; ask again after a nap.
  Advanced,  // Did something.
};

// Something that works on its own: a queue, a stream, a copy engine.
class Actor {
 public:
  virtual ~Actor() = default;
  // Does a bounded piece of work.
  virtual Step step() = 0;
};

struct Wait {
  // What is awaited. A thread that waits again for what it last gave up on is not counted again.
  const void* subject = nullptr;
  // Called on any thread, with the mutex held.
  std::function<bool()> is_over;
  // Says what is awaited and why it is stuck, for the deadlock report.
  std::function<std::string()> describe;
  std::optional<std::chrono::nanoseconds> timeout;
  // The call does not look like a wait. Counted in both waits and hidden_waits.
  bool hidden = false;
};

class Scheduler {
 public:
  using Lock = std::unique_lock<std::mutex>;

  // Drops the mutex for its lifetime.
  class Unlocked {
   public:
    Unlocked();
    ~Unlocked();
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;
  };

  [[nodiscard]] Lock lock() { return Lock(mutex_); }

  void add(Actor& actor);
  // Returns once the actor is not being stepped, and may drop the mutex until then.
  void remove(Actor& actor);

  // Call when the host has changed something that an actor or a waiter may care about. Under some
  // seeds the devices then dawdle until the host waits or polls, or a few milliseconds pass.
  void notify();
  // The same for a change that no actor cares about.
  void notify_hosts();
  // Call when the host looks for progress without blocking.
  void hurry();

  // Blocks until the wait is over (true) or times out (false), and counts it. A wait that can
  // never end stops the process.
  bool wait(const Wait& wait);

  // Blocks until `has_work` holds or the limit passes. It is neither counted nor checked for
  // deadlock, which suits the driver's own threads.
  void park(const std::function<bool()>& has_work,
            std::optional<std::chrono::nanoseconds> limit = std::nullopt);

 private:
  using Clock = std::chrono::steady_clock;
  struct Sleeper;

  void run_devices();
  Step step_all();
  void wake_sleepers();
  void sleep(Sleeper& sleeper, std::optional<Clock::duration> limit);
  void check_for_deadlock(const Wait& wait, Clock::duration stuck_for) const;

  std::mutex mutex_;
  std::condition_variable device_wakeup_;
  std::condition_variable step_finished_;
  std::vector<Actor*> actors_;
  std::vector<Sleeper*> sleepers_;
  Actor* stepping_ = nullptr;
  bool started_ = false;
  bool notified_ = false;
  bool hurried_ = false;
  bool devices_idle_ = true;
  int waiting_hosts_ = 0;
  uint64_t changes_ = 0;
};

Scheduler& scheduler();

}  // namespace baton::sim
