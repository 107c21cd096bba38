// The driver's life: hsa_init to hsa_shut_down, and the checks at the start of every call.
#include <dlfcn.h>

#include <utility>

#include "sim/core/choices.h"
#include "sim/core/report.h"
#include "sim/hsa/api_call.h"
#include "sim/hsa/gpu.h"
#include "sim/hsa/queue.h"
#include "sim/hsa/runtime_thread.h"
#include "sim/hsa/topology.h"

namespace baton::sim::hsa {
namespace {

int open_count = 0;
bool started_once = false;
bool closed_by_exit = false;

void close_at_exit() {
  if (in_forked_child()) return;
  const auto lock = scheduler().lock();
  closed_by_exit = true;
  open_count = 0;
}

void check_functions_to_fail() {
  Dl_info self{};
  dladdr(&open_count, &self);
  void* library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  for (const PlannedFailure& failure : settings().failures) {
    // Names that begin with "cu" are for the simulated CUDA driver.
    const std::string& name = failure.function;
    if (failure.kind != Failure::Call || name == "any" || name.starts_with("cu")) continue;
    if (name.starts_with("hsa_") && dlsym(library, name.c_str()) != nullptr) continue;
    reject_setting("BATON_SIM_FAIL", "call:any, or call: and a function that the driver exports");
  }
  if (library != nullptr) dlclose(library);
}

void start_once() {
  if (std::exchange(started_once, true)) return;
  topology();
  address_space();
  if (seed_has("shuts down at exit", 4)) std::atexit(close_at_exit);
}

void tear_down() {
  for (const auto& queue : queues()) queue->require_drained("shutdown-with-work");
  for (const Gpu* gpu : gpus_in_use()) {
    if (gpu->is_copying() && !gpu->is_halted()) {
      violation("shutdown-with-work", "device {} still has unfinished copies", gpu->number());
    }
  }
  remove_all_handlers();
  std::exchange(queues(), {}).clear();
  destroy_all_executables();
  destroy_all_gpus();
  destroy_all_signals();
  address_space().clear();
}

const char* describe_status(hsa_status_t status) {
  switch (static_cast<int>(status)) {
#define STATUS(name, meaning) \
  case name:                  \
    return #name ": " meaning;
    STATUS(HSA_STATUS_SUCCESS, "no error")
    STATUS(HSA_STATUS_INFO_BREAK, "a callback ended the iteration")
    STATUS(HSA_STATUS_ERROR, "unspecified failure")
    STATUS(HSA_STATUS_ERROR_INVALID_ARGUMENT, "an argument is not valid")
    STATUS(HSA_STATUS_ERROR_INVALID_QUEUE_CREATION, "the agent has no such queues")
    STATUS(HSA_STATUS_ERROR_INVALID_ALLOCATION, "the allocation is not valid")
    STATUS(HSA_STATUS_ERROR_INVALID_AGENT, "no such agent")
    STATUS(HSA_STATUS_ERROR_INVALID_SIGNAL, "no such signal")
    STATUS(HSA_STATUS_ERROR_INVALID_QUEUE, "no such queue")
    STATUS(HSA_STATUS_ERROR_OUT_OF_RESOURCES, "the driver has run out of a resource")
    STATUS(HSA_STATUS_ERROR_NOT_INITIALIZED, "the driver is not running")
    STATUS(HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS, "the arguments do not fit each other")
    STATUS(HSA_STATUS_ERROR_INVALID_ISA, "no such instruction set")
    STATUS(HSA_STATUS_ERROR_INVALID_CODE_OBJECT, "the code object is not valid")
    STATUS(HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER, "no such code object reader")
    STATUS(HSA_STATUS_ERROR_INVALID_EXECUTABLE, "no such executable")
    STATUS(HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL, "no such symbol")
    STATUS(HSA_STATUS_ERROR_FROZEN_EXECUTABLE, "the executable is frozen")
    STATUS(HSA_STATUS_ERROR_INVALID_SYMBOL_NAME, "no symbol has that name")
    STATUS(HSA_STATUS_ERROR_VARIABLE_UNDEFINED, "the code object has an undefined symbol")
    STATUS(HSA_STATUS_ERROR_EXCEPTION, "a kernel trapped")
    STATUS(HSA_STATUS_ERROR_INVALID_MEMORY_POOL, "no such memory pool")
    STATUS(HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION, "a kernel ran an illegal instruction")
#undef STATUS
    default:
      return nullptr;
  }
}

}  // namespace

ApiCall::ApiCall(const char* function, bool can_fail) : call_(function) {
  if (in_forked_child()) {
    // ROCr keeps signals and queues in memory that a child does not inherit, and may crash there.
    const std::string_view name = function;
    if (name.find("_signal_") != name.npos || name.find("_queue_") != name.npos) {
      violation("call-after-fork", "{} was called in a forked child", function);
    }
    status_ = HSA_STATUS_ERROR;
    return;
  }
  lock_ = scheduler().lock();
  if (open_count == 0) {
    status_ = HSA_STATUS_ERROR_NOT_INITIALIZED;
    return;
  }
  for (const auto& queue : queues()) queue->notice_packets();
  if (can_fail && call_.must_fail()) status_ = HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

InfallibleCall::InfallibleCall(const char* function) : ApiCall(function, /*can_fail=*/false) {
  if (refused()) violation("call-after-shutdown", "{} was called with the driver down", function);
}

}  // namespace baton::sim::hsa

using namespace baton::sim;
using namespace baton::sim::hsa;

hsa_status_t hsa_init() {
  const DriverCall call(__func__);
  // ROCr only counts the call if it is running, and so does not notice the fork.
  if (in_forked_child()) return open_count > 0 ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
  start_process();
  if (!settings().failures.empty()) check_functions_to_fail();
  const auto lock = scheduler().lock();
  start_once();
  if (closed_by_exit || call.must_fail()) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  ++open_count;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_shut_down() {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (open_count == 1) wait_for_callbacks(__func__);
  if (open_count == 0) return HSA_STATUS_ERROR_NOT_INITIALIZED;  // The process exited meanwhile.
  if (--open_count == 0) tear_down();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_status_string(hsa_status_t status, const char** status_string) {
  const DriverCall call(__func__);
  const char* text = describe_status(status);
  if (status_string == nullptr || text == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  *status_string = text;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void* value) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (value == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  switch (attribute) {
    case HSA_SYSTEM_INFO_VERSION_MAJOR:
    case HSA_SYSTEM_INFO_VERSION_MINOR:
      return answer<uint16_t>(value, 1);
    case HSA_SYSTEM_INFO_TIMESTAMP:
      return answer<uint64_t>(value, system_ticks());
    case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY:
      return answer<uint64_t>(value, std::nano::den);
    case HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT:
      return answer<uint64_t>(value, UINT64_MAX);
    case HSA_SYSTEM_INFO_ENDIANNESS:
      return answer<uint32_t>(value, HSA_ENDIANNESS_LITTLE);
    case HSA_SYSTEM_INFO_MACHINE_MODEL:
      return answer<uint32_t>(value, HSA_MACHINE_MODEL_LARGE);
    case HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED:
      return answer<bool>(value, !topology().locks_by_userptr);
    case HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT:
      return answer<bool>(value, topology().xnack);
    default:
      return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t callback,
                                                   void* data) {
  const ApiCall call(__func__);
  if (call.refused()) return call.status();
  if (callback == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  add_event_handler(callback, data);
  return HSA_STATUS_SUCCESS;
}
