// Whether a device still works.
//
// After a trap or a fault, nothing completes the pending signals. The driver tells us on a thread
// of its own; we record the first cause for good, and wake every waiter by making its signal
// negative. A waiter checks `has_failed` after it has armed its signal, and again after each wait.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <string>

#include "plugins/amdgpu/driver.h"

namespace baton::amdgpu {

class Health {
 public:
  // Registered for as long as it lives, which its signal must outlast.
  class Waiter {
   public:
    Waiter(Health& health, hsa_signal_t signal);
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter();

    std::atomic<bool> busy = false;  // Set after the signal is armed, until its batch is over.

   private:
    friend Health;
    Health& health_;
    hsa_signal_t signal_;
    std::list<Waiter*>::iterator place_;
  };

  Health(const Driver& driver, hsa_agent_t agent, std::string name);
  Health(const Health&) = delete;
  Health& operator=(const Health&) = delete;
  ~Health();

  // Asks the driver to report memory faults and resets to every Health, instead of aborting.
  static void watch_system_events(const Driver& driver);

  // The callback for hsa_queue_create, whose data is a Health.
  static void on_queue_error(hsa_status_t status, hsa_queue_t* queue, void* health);

  bool has_failed() const { return failed_; }
  Failure failure() const;

  // For trouble that a waiter has found. The others see it when their own waits time out.
  void fail(std::string cause);

 private:
  static hsa_status_t on_system_event(const hsa_amd_event_t* event, void* unused);
  void fail_and_wake(std::string cause);
  bool is_busy() const;

  const Driver& driver_;
  hsa_agent_t agent_;
  std::string name_;
  std::atomic<bool> failed_ = false;
  mutable std::mutex mutex_;
  std::string cause_;
  std::list<Waiter*> waiters_;
};

}  // namespace baton::amdgpu
