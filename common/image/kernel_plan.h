// All that launching one OpenMP kernel on one device needs, resolved once.
#pragma once

#include <mutex>

#include "common/image/launch_shape.h"

namespace baton {

// The device memory that a launch's hidden argument points to: a header, then a buffer for
// reductions across teams. Each launch has its own, so concurrent ones share nothing.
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

  // Header and buffer; 0 if the launch needs no environment.
  std::size_t environment_bytes(const Launch& launch) const {
    const std::size_t teams = has_clang23_environment ? launch.groups[0] : reduction_teams;
    const std::size_t buffer_bytes = teams * reduction_bytes_per_team;
    const bool reports_shared_size = has_clang23_environment && launch.dynamic_shared_bytes > 0;
    return buffer_bytes || reports_shared_size ? sizeof(LaunchEnvironmentHeader) + buffer_bytes : 0;
  }

  // What to upload to the start of the environment, which lies at this device address.
  LaunchEnvironmentHeader environment_header(const Launch& launch, std::uintptr_t address) const {
    const std::uint64_t buffer = address + sizeof(LaunchEnvironmentHeader);
    // {buffer, fallback memory, u32 finished teams, u32 dynamic shared bytes}
    if (has_clang23_environment)
      return {buffer, 0, std::uint64_t{launch.dynamic_shared_bytes} << 32};
    // {two u32 counters, buffer}
    return {0, buffer};
  }
};

}  // namespace baton
