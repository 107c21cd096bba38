// The times of packets and copies. They are what the simulation took on the host, not a model.
#include <algorithm>
#include <utility>

#include "sim/core/choices.h"
#include "sim/hsa/api_call.h"
#include "sim/hsa/copy_engine.h"
#include "sim/hsa/queue.h"
#include "sim/hsa/topology.h"

using namespace baton::sim;
using namespace baton::sim::hsa;

hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t* handle, int enable) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  const auto queue = std::ranges::find(queues(), handle, &Queue::handle);
  if (queue == queues().end()) return HSA_STATUS_ERROR_INVALID_QUEUE;
  (*queue)->set_profiled(enable != 0);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_profiling_async_copy_enable(bool enable) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  CopyEngine::profiles_copies = enable;
  return HSA_STATUS_SUCCESS;
}

// As in ROCr, a packet that was not profiled gives zeros or an earlier one's times, and no error.
hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t handle, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t* time) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  const Agent* agent = find_agent(handle);
  if (agent == nullptr || agent->device == kHost) return HSA_STATUS_ERROR_INVALID_AGENT;
  if (time == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const Ticks ticks = require_signal(signal)->ticks;
  *time = {ticks.start, ticks.end};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t handle,
                                                   hsa_amd_profiling_async_copy_time_t* time) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (time == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const auto signal = require_signal(handle);
  if (!signal->ticks_are_a_copys) return HSA_STATUS_ERROR;
  *time = {signal->ticks.start, signal->ticks.end};
  if (seed_has("copies end before they begin", 4) && chance(4)) std::swap(time->start, time->end);
  return HSA_STATUS_SUCCESS;
}
