// How many teams and threads a kernel gets on a GPU. Pure.
#pragma once

#include "baton/v2/plugin.h"
#include "common/base/compiler_abi.h"
#include "common/base/settings.h"

namespace baton {

// The compiler's numbering.
enum class ExecutionMode : std::uint8_t {
  bare = 0,     // No device runtime: the clauses are the shape.
  generic = 1,  // A wave of its own runs the serial code.
  spmd = 2,
  generic_as_spmd = 3,
  spmd_without_loop = 6,  // One thread per iteration, so the grid must cover them all.
};

// What the compiler recorded about a kernel. A bound of 0 is none.
struct KernelTraits {
  ExecutionMode mode = ExecutionMode::bare;
  std::uint32_t min_threads = 0;
  std::uint32_t max_threads = 0;
  KernelInfo hardware;
};

// Sets the launch's groups, group size and dynamic shared memory from a region's clauses. Fails if
// the device has too little shared memory, or if iterations would be left out.
Result<> shape_region(const KernelTraits& kernel, const abi::KernelArguments& region,
                      const DeviceInfo& device, const v2::DeviceProperties& properties,
                      const LaunchSettings& settings, Launch& launch);

}  // namespace baton
