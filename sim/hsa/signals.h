// HSA signals, and the rules on when they may be armed, shared and destroyed.
// Everything here needs the scheduler's mutex.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "sim/hsa/hsa_api.h"

namespace baton::sim::hsa {

class Queue;

// The driver's clock, in nanoseconds.
uint64_t system_ticks();

struct Ticks {
  uint64_t start = 0;
  uint64_t end = 0;
};

struct Signal {
  uint64_t handle = 0;
  hsa_signal_value_t value = 0;
  bool has_interrupt = true;
  Queue* doorbell_of = nullptr;
  uint64_t host_changes = 0;
  // Unfinished work that names the signal.
  int completing_packets = 0;
  int completing_copies = 0;
  int dependents = 0;
  // Of the last profiled work that completed it.
  Ticks ticks;
  bool ticks_are_a_copys = false;

  bool satisfies(hsa_signal_condition_t condition, hsa_signal_value_t operand) const;
  bool will_be_completed() const { return completing_packets + completing_copies > 0; }
  // The host overwrites the value.
  void store(hsa_signal_value_t new_value);
  // The host adds to the value, which cannot lose a completion.
  void add(hsa_signal_value_t amount);
  // Its value, and whether anything will change it.
  std::string describe() const;
};

// One packet's or copy's claim on a signal, from submission until it finishes.
class SignalUse {
 public:
  enum class Role { Dependency, PacketCompletion, CopyCompletion };

  SignalUse() = default;
  // Stops the process if the signal may not take the role now. Handle 0 gives an empty use.
  SignalUse(hsa_signal_t handle, Role role);
  SignalUse(SignalUse&&) = default;
  SignalUse& operator=(SignalUse&& other) noexcept;
  ~SignalUse();

  uint64_t handle() const { return signal_ ? signal_->handle : 0; }
  // For a dependency: whether it has been seen at 0, now or earlier.
  bool is_met();
  // For a completion: decrements the signal.
  void complete();
  // For a completion of profiled work that ends now: leaves its times in the signal.
  void stamp(uint64_t start_ticks);

  // "signal 3 (...) and signal 4 (...)", for those that are not met.
  static std::string describe_unmet(std::span<SignalUse> dependencies);
  // "3,4", for the trace.
  static std::string list(std::span<const SignalUse> uses);

 private:
  int& tally() const;

  std::shared_ptr<Signal> signal_;
  Role role_ = Role::Dependency;
  bool seen_at_zero_ = false;
};

std::shared_ptr<Signal> create_signal(hsa_signal_value_t value, bool has_interrupt);
// Null for a handle that names nothing.
std::shared_ptr<Signal> find_signal(hsa_signal_t handle);
// Stops the process for a handle that names nothing.
std::shared_ptr<Signal> require_signal(hsa_signal_t handle);
void destroy_signal(const Signal& signal);
void destroy_all_signals();

// After a fault nothing completes pending signals, so the host may then release its own waiters.
void allow_signals_to_be_overridden();

}  // namespace baton::sim::hsa
