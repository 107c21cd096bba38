#include "sim/hsa/signals.h"

#include <chrono>
#include <unordered_map>

#include "sim/core/report.h"
#include "sim/hsa/signal_condition.h"

namespace baton::sim::hsa {
namespace {

uint64_t last_handle = 0;  // Handles are never reused, so that stale ones are caught.
bool overriding_allowed = false;

auto& live_signals() {
  static auto& signals = *new std::unordered_map<uint64_t, std::shared_ptr<Signal>>;
  return signals;
}

void check_completion(const Signal& signal, SignalUse::Role role) {
  const bool is_copy = role == SignalUse::Role::CopyCompletion;
  if (signal.completing_copies > 0 || (is_copy && signal.will_be_completed())) {
    violation("shared-completion-signal",
              "a copy shares its completion signal {} with other unfinished work; some engines "
              "store the value instead of decrementing it",
              signal.handle);
  }
  if (signal.value <= signal.completing_packets && !overriding_allowed) {
    violation("signal-not-armed", "work was submitted whose completion signal {} holds only {}",
              signal.handle, signal.value);
  }
}

}  // namespace

uint64_t system_ticks() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool Signal::satisfies(hsa_signal_condition_t condition, hsa_signal_value_t operand) const {
  return meets(value, condition, operand);
}

void Signal::store(hsa_signal_value_t new_value) {
  if (will_be_completed() && !overriding_allowed) {
    violation("signal-reuse",
              "signal {} was overwritten before the work that completes it finished", handle);
  }
  add(static_cast<hsa_signal_value_t>(static_cast<uint64_t>(new_value) - value));
}

void Signal::add(hsa_signal_value_t amount) {
  if (value == 0 && amount != 0 && dependents > 0 && !overriding_allowed) {
    violation("signal-reuse",
              "signal {} was armed while work that depends on it is unfinished, and may miss its 0",
              handle);
  }
  value = static_cast<hsa_signal_value_t>(static_cast<uint64_t>(value) + amount);
  ++host_changes;
}

std::string Signal::describe() const {
  return fmt::format("signal {} (value {}, which {} submitted work completes)", handle, value,
                     will_be_completed() ? "stalled" : "no");
}

SignalUse::SignalUse(hsa_signal_t handle, Role role) : role_(role) {
  if (handle.handle == 0) return;
  signal_ = require_signal(handle);
  if (role != Role::Dependency) check_completion(*signal_, role);
  ++tally();
}

SignalUse& SignalUse::operator=(SignalUse&& other) noexcept {
  std::swap(signal_, other.signal_);
  std::swap(role_, other.role_);
  std::swap(seen_at_zero_, other.seen_at_zero_);
  return *this;
}

SignalUse::~SignalUse() {
  if (signal_) --tally();
}

int& SignalUse::tally() const {
  if (role_ == Role::Dependency) return signal_->dependents;
  return role_ == Role::CopyCompletion ? signal_->completing_copies : signal_->completing_packets;
}

bool SignalUse::is_met() {
  seen_at_zero_ = seen_at_zero_ || !signal_ || signal_->value == 0;
  return seen_at_zero_;
}

void SignalUse::complete() {
  if (signal_) --signal_->value;
}

void SignalUse::stamp(uint64_t start_ticks) {
  if (!signal_) return;
  signal_->ticks = {start_ticks, system_ticks()};
  signal_->ticks_are_a_copys = role_ == Role::CopyCompletion;
}

std::string SignalUse::describe_unmet(std::span<SignalUse> dependencies) {
  std::string text;
  for (SignalUse& dependency : dependencies) {
    if (!dependency.is_met())
      text += (text.empty() ? "" : " and ") + dependency.signal_->describe();
  }
  return text;
}

std::string SignalUse::list(std::span<const SignalUse> uses) {
  std::string text;
  for (const SignalUse& use : uses)
    text += (text.empty() ? "" : ",") + std::to_string(use.handle());
  return text.empty() ? "0" : text;
}

std::shared_ptr<Signal> create_signal(hsa_signal_value_t value, bool has_interrupt) {
  const uint64_t handle = ++last_handle;
  return live_signals()[handle] = std::make_shared<Signal>(Signal{handle, value, has_interrupt});
}

std::shared_ptr<Signal> find_signal(hsa_signal_t handle) {
  const auto found = live_signals().find(handle.handle);
  return found == live_signals().end() ? nullptr : found->second;
}

std::shared_ptr<Signal> require_signal(hsa_signal_t handle) {
  auto signal = find_signal(handle);
  if (!signal) {
    violation("invalid-signal", "signal {:#x} was destroyed or never created", handle.handle);
  }
  return signal;
}

void destroy_signal(const Signal& signal) {
  if ((signal.will_be_completed() || signal.dependents > 0) && !overriding_allowed) {
    violation("signal-destroyed-in-use", "unfinished work still names signal {}", signal.handle);
  }
  const uint64_t handle = signal.handle;
  live_signals().erase(handle);
}

void destroy_all_signals() { live_signals().clear(); }

void allow_signals_to_be_overridden() { overriding_allowed = true; }

}  // namespace baton::sim::hsa
