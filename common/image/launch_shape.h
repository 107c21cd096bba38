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
  std::uint32_t static_shared_bytes = 0;  // 0 if it is not known.
};

// What `dyn_groupprivate` gives each team when its request does not fit in shared memory. The
// numbering is the compiler's, and the device runtime's.
enum class SharedFallback : std::uint8_t { none = 0, null = 1, device_memory = 2 };

// Each team's `dyn_groupprivate` block, as the kernel is told of it.
struct TeamBlock {
  std::uint32_t bytes = 0;
  SharedFallback fallback = SharedFallback::none;
};

// For a launch that shape_region has shaped from this region.
TeamBlock team_block(const abi::KernelArguments& region, const Launch& launch);

// Sets the launch's groups, group size and dynamic shared memory from a region's clauses. Fails if
// shared memory is too small and the region has no fallback, or if iterations would be left out.
Result<> shape_region(const KernelTraits& kernel, const abi::KernelArguments& region,
                      const DeviceInfo& device, const v2::DeviceProperties& properties,
                      const LaunchSettings& settings, Launch& launch);

}  // namespace baton
