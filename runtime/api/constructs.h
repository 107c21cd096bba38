// Hands the arguments of an exported function on as a ConstructCall.
#pragma once

#include "runtime/construct/run.h"
#include "runtime/tasks/interception.h"

namespace baton {

// False if the construct is for the host.
inline bool run_or_save(std::int64_t device_number, const ConstructCall& call) {
  return (call.is_nowait && tasks::TargetTask::save_if_in_body(call)) ||
         run_construct(device_number, call);
}

// Returns nonzero if the program is to run the region on the host. Like the next, it is inlined
// so that the return address is the exported function's.
[[gnu::always_inline]] inline int run_region(const abi::SourceLocation* location,
                                             std::int64_t device_number, const void* key,
                                             const abi::KernelArguments& arguments) {
  const bool is_nowait = arguments.flags & abi::kernel_flag::nowait;
  const ConstructCall call = {
      ConstructKind::region, is_nowait, location,  __builtin_return_address(0),
      arguments.maps(),      key,       &arguments};
  return run_or_save(device_number, call) ? 0 : -1;
}

[[gnu::always_inline]] inline void run_data_construct(ConstructKind kind, bool is_nowait,
                                                      const abi::SourceLocation* location,
                                                      std::int64_t device_number,
                                                      const abi::MapArrays& arrays) {
  run_or_save(device_number, {kind, is_nowait, location, __builtin_return_address(0), arrays});
}

}  // namespace baton
