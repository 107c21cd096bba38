// All that launching one OpenMP kernel on one device needs, resolved once.
#pragma once

#include <mutex>

#include "common/image/launch_shape.h"

namespace baton {

// The device memory that a launch's hidden argument points to: a header, a buffer for reductions
// across teams, and the teams' `dyn_groupprivate` blocks if those fell back to device memory. Each
// launch has its own, so concurrent ones share nothing.
using LaunchEnvironmentHeader = std::array<std::uint64_t, 8>;

// The hidden argument of a launch that needs no environment.
inline constexpr std::uint64_t no_launch_environment = ~std::uint64_t{0};

struct KernelPlan {
  std::string name;
  const Kernel* kernel = nullptr;
  KernelTraits traits;

  std::uint32_t reduction_bytes_per_team = 0;
  std::uint32_t reduction_teams = 0;
  bool has_clang23_environment = false;

  // Clang 16 and 17 keep reduction scratch in the image. If this is set, a launch with a teams
  // construct holds it until the kernel has finished.
  std::mutex* shared_reduction_scratch = nullptr;

  // 0 if the launch needs no environment.
  std::size_t environment_bytes(const Launch& launch, TeamBlock block = {}) const {
    if (block.fallback == SharedFallback::device_memory)
      return team_blocks_offset(launch) + std::size_t{launch.groups[0]} * block.bytes;
    const std::size_t buffer_bytes = reduction_buffer_bytes(launch);
    const bool reports_block =
        has_clang23_environment && (block.bytes > 0 || block.fallback != SharedFallback::none);
    return buffer_bytes || reports_block ? sizeof(LaunchEnvironmentHeader) + buffer_bytes : 0;
  }

  // What to upload to the start of the environment, which lies at this device address.
  LaunchEnvironmentHeader environment_header(const Launch& launch, std::uintptr_t address,
                                             TeamBlock block = {}) const {
    const std::uint64_t buffer = address + sizeof(LaunchEnvironmentHeader);
    // {two u32 counters, buffer}
    if (!has_clang23_environment) return {0, buffer};
    // {buffer, the teams' blocks, u32 finished teams, u32 bytes of a block, u8 fallback}
    const bool has_blocks = block.fallback == SharedFallback::device_memory;
    return {buffer, has_blocks ? address + team_blocks_offset(launch) : 0,
            std::uint64_t{block.bytes} << 32, static_cast<std::uint64_t>(block.fallback)};
  }

  std::size_t reduction_buffer_bytes(const Launch& launch) const {
    const std::size_t teams = has_clang23_environment ? launch.groups[0] : reduction_teams;
    return teams * reduction_bytes_per_team;
  }

  std::size_t team_blocks_offset(const Launch& launch) const {
    const std::size_t end = sizeof(LaunchEnvironmentHeader) + reduction_buffer_bytes(launch);
    return end + -end % allocation_alignment;
  }
};

}  // namespace baton
