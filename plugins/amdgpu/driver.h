// ROCr, loaded at run time. Only functions that ROCm 5.2 has are called; what is newer comes as
// attributes, which an older driver refuses.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "baton/result.h"

#define BATON_HSA_ENTRY_POINTS(ENTRY)              \
  ENTRY(hsa_init)                                  \
  ENTRY(hsa_shut_down)                             \
  ENTRY(hsa_status_string)                         \
  ENTRY(hsa_system_get_info)                       \
  ENTRY(hsa_iterate_agents)                        \
  ENTRY(hsa_agent_get_info)                        \
  ENTRY(hsa_agent_iterate_isas)                    \
  ENTRY(hsa_isa_get_info_alt)                      \
  ENTRY(hsa_signal_destroy)                        \
  ENTRY(hsa_signal_load_scacquire)                 \
  ENTRY(hsa_signal_store_screlease)                \
  ENTRY(hsa_signal_wait_scacquire)                 \
  ENTRY(hsa_queue_create)                          \
  ENTRY(hsa_queue_destroy)                         \
  ENTRY(hsa_queue_add_write_index_relaxed)         \
  ENTRY(hsa_queue_load_read_index_scacquire)       \
  ENTRY(hsa_code_object_reader_create_from_memory) \
  ENTRY(hsa_code_object_reader_destroy)            \
  ENTRY(hsa_executable_create_alt)                 \
  ENTRY(hsa_executable_destroy)                    \
  ENTRY(hsa_executable_load_agent_code_object)     \
  ENTRY(hsa_executable_freeze)                     \
  ENTRY(hsa_executable_get_symbol_by_name)         \
  ENTRY(hsa_executable_symbol_get_info)            \
  ENTRY(hsa_amd_signal_create)                     \
  ENTRY(hsa_amd_agent_iterate_memory_pools)        \
  ENTRY(hsa_amd_agent_memory_pool_get_info)        \
  ENTRY(hsa_amd_memory_pool_get_info)              \
  ENTRY(hsa_amd_memory_pool_allocate)              \
  ENTRY(hsa_amd_memory_pool_free)                  \
  ENTRY(hsa_amd_agents_allow_access)               \
  ENTRY(hsa_amd_memory_async_copy)                 \
  ENTRY(hsa_amd_memory_lock)                       \
  ENTRY(hsa_amd_memory_unlock)                     \
  ENTRY(hsa_amd_profiling_set_profiler_enabled)    \
  ENTRY(hsa_amd_profiling_get_dispatch_time)       \
  ENTRY(hsa_amd_profiling_async_copy_enable)       \
  ENTRY(hsa_amd_profiling_get_async_copy_time)     \
  ENTRY(hsa_amd_pointer_info)                      \
  ENTRY(hsa_amd_register_system_event_handler)

// Calls a driver function that returns a status, and gives a Result<> that names it.
#define BATON_HSA_CALL(driver, function, ...) \
  (driver).check((driver).function(__VA_ARGS__), #function)

namespace baton::amdgpu {

// The driver keeps the dependencies of an engine copy in an array of this size, and does not check.
inline constexpr std::size_t max_copy_dependencies = 5;

// Holds one reference on the runtime. Any thread may use it.
class Driver {
 public:
  static Result<std::unique_ptr<Driver>> start();

  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver();

#define BATON_HSA_MEMBER(name) decltype(&::name) name = nullptr;
  BATON_HSA_ENTRY_POINTS(BATON_HSA_MEMBER)
#undef BATON_HSA_MEMBER

  Result<> check(hsa_status_t status, std::string_view function) const {
    if (status == HSA_STATUS_SUCCESS) [[likely]]
      return {};
    return failure(status, function);
  }

  std::string describe(hsa_status_t status) const;
  std::string version() const;
  std::uint64_t ticks_per_second() const { return ticks_per_second_; }

  // Signal and ring functions return no status, and crash once the driver has shut down, so ask
  // this first. It costs a driver call only while the process exits.
  bool is_running() const { return !in_doubt_.load(std::memory_order_relaxed) || answers(); }

  Result<> check_running() const {
    if (is_running()) return {};
    return fail(ErrorKind::driver_gone, "the HSA runtime has shut down");
  }

  // Work that will never finish is queued, and shutting the driver down would wait for it.
  void never_shut_down() const { holds_reference_ = false; }

 private:
  Result<> resolve_entry_points();
  Failure failure(hsa_status_t status, std::string_view function) const;
  bool answers() const;

  static inline std::atomic<bool> in_doubt_ = false;
  mutable std::atomic<bool> holds_reference_ = false;
  std::uint64_t ticks_per_second_ = 0;
};

}  // namespace baton::amdgpu
