// Creating signals, changing them, and waiting for them.
#include <algorithm>
#include <utility>

#include "sim/core/choices.h"
#include "sim/core/counters.h"
#include "sim/core/failures.h"
#include "sim/hsa/api_call.h"
#include "sim/hsa/gpu.h"
#include "sim/hsa/queue.h"
#include "sim/hsa/runtime_thread.h"
#include "sim/hsa/topology.h"

using namespace baton::sim;
using namespace baton::sim::hsa;

namespace {

using Value = hsa_signal_value_t;

hsa_status_t create(Value value, std::span<const hsa_agent_t> consumers, uint64_t attributes,
                    hsa_signal_t* handle) {
  if (handle == nullptr || (!consumers.empty() && consumers.data() == nullptr)) {
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
  if (is_exhausted(Failure::Signals)) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  const auto is_cpu = [](hsa_agent_t agent) { return agent.handle == agent_handle(kHost).handle; };
  const bool has_interrupt =
      (attributes & (HSA_AMD_SIGNAL_AMD_GPU_ONLY | HSA_AMD_SIGNAL_IPC)) == 0 &&
      (consumers.empty() || std::ranges::any_of(consumers, is_cpu));
  *handle = {create_signal(value, has_interrupt)->handle};
  count(Counter::signals_created);
  return HSA_STATUS_SUCCESS;
}

Value poll(const Signal& signal) {
  // One look at a signal is a shortcut; a second is a way of waiting.
  thread_local uint64_t last_polled = 0;
  count(Counter::polls);
  if (std::exchange(last_polled, signal.handle) == signal.handle) scheduler().hurry();
  return signal.value;
}

Value load(const char* function, hsa_signal_t handle) {
  const InfallibleCall call(function);
  return poll(*require_signal(handle));
}

void store(const char* function, hsa_signal_t handle, Value value) {
  const InfallibleCall call(function);
  const auto signal = require_signal(handle);
  if (signal->doorbell_of != nullptr) return signal->doorbell_of->ring_doorbell(value);
  signal->store(value);
  if (signal->dependents > 0) {
    scheduler().notify();
  } else {
    scheduler().notify_hosts();
  }
}

void add(const char* function, hsa_signal_t handle, Value amount) {
  const InfallibleCall call(function);
  require_signal(handle)->add(amount);
  scheduler().notify();
}

std::string describe_deadlock(const Signal& signal) {
  std::string text = "it waits for " + signal.describe();
  for (const auto& queue : queues()) text += queue->describe_stall();
  for (Gpu* gpu : gpus_in_use()) text += gpu->describe_stalls();
  return text;
}

Value wait(const char* function, hsa_signal_t handle, hsa_signal_condition_t condition,
           Value operand, uint64_t timeout_ticks) {
  constexpr uint64_t kEndlessTicks = uint64_t{1} << 62;
  static const bool wakes_early = seed_has("waits end early");
  const InfallibleCall call(function);
  const auto signal = require_signal(handle);
  if (timeout_ticks == 0) return poll(*signal);
  // Arming the signal again makes it a new subject, so that the next wait is counted.
  Wait request{.subject = reinterpret_cast<void*>(signal->handle << 32 ^ signal->host_changes),
               .is_over = [&] { return signal->satisfies(condition, operand); },
               .describe = [&] { return describe_deadlock(*signal); }};
  if (timeout_ticks < kEndlessTicks) request.timeout = std::chrono::nanoseconds(timeout_ticks);
  if (wakes_early && chance(3)) request.timeout = std::chrono::nanoseconds(0);
  scheduler().wait(request);
  return signal->value;
}

}  // namespace

hsa_status_t hsa_signal_create(Value initial_value, uint32_t num_consumers,
                               const hsa_agent_t* consumers, hsa_signal_t* signal) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  return create(initial_value, {consumers, num_consumers}, 0, signal);
}

hsa_status_t hsa_amd_signal_create(Value initial_value, uint32_t num_consumers,
                                   const hsa_agent_t* consumers, uint64_t attributes,
                                   hsa_signal_t* signal) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  return create(initial_value, {consumers, num_consumers}, attributes, signal);
}

hsa_status_t hsa_signal_destroy(hsa_signal_t handle) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (handle.handle == 0) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const auto signal = require_signal(handle);
  if (signal->doorbell_of != nullptr) return HSA_STATUS_ERROR_INVALID_SIGNAL;
  destroy_signal(*signal);
  count(Counter::signals_destroyed);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t handle, hsa_signal_condition_t cond,
                                          Value value, hsa_amd_signal_handler handler, void* arg) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  auto signal = find_signal(handle);
  if (!signal || !signal->has_interrupt) return HSA_STATUS_ERROR_INVALID_SIGNAL;
  if (handler == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  add_async_handler({std::move(signal), cond, value, handler, arg});
  return HSA_STATUS_SUCCESS;
}

// One mutex orders every call, so the memory orders are all alike.
#define DEFINE_READS(order)                                                               \
  Value hsa_signal_load_##order(hsa_signal_t signal) { return load(__func__, signal); }   \
  Value hsa_signal_wait_##order(hsa_signal_t signal, hsa_signal_condition_t condition,    \
                                Value operand, uint64_t timeout, hsa_wait_state_t hint) { \
    if (hint == HSA_WAIT_STATE_BLOCKED) count(Counter::sleeping_waits);                   \
    return wait(__func__, signal, condition, operand, timeout);                           \
  }
DEFINE_READS(relaxed)
DEFINE_READS(scacquire)

#define DEFINE_STORES(order)                                               \
  void hsa_signal_store_##order(hsa_signal_t signal, Value value) {        \
    store(__func__, signal, value);                                        \
  }                                                                        \
  void hsa_signal_silent_store_##order(hsa_signal_t signal, Value value) { \
    store(__func__, signal, value);                                        \
  }
DEFINE_STORES(relaxed)
DEFINE_STORES(screlease)

#define DEFINE_ARITHMETIC(order)                                                                  \
  void hsa_signal_add_##order(hsa_signal_t signal, Value value) { add(__func__, signal, value); } \
  void hsa_signal_subtract_##order(hsa_signal_t signal, Value value) {                            \
    add(__func__, signal, -value);                                                                \
  }
DEFINE_ARITHMETIC(relaxed)
DEFINE_ARITHMETIC(scacquire)
DEFINE_ARITHMETIC(screlease)
DEFINE_ARITHMETIC(scacq_screl)
