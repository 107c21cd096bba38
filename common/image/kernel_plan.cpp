#include "common/image/kernel_plan.h"

namespace baton {

std::size_t KernelPlan::environment_bytes(const Launch& launch) const {
  const std::size_t teams = has_clang23_environment ? launch.groups[0] : reduction_teams;
  const std::size_t buffer_bytes = teams * reduction_bytes_per_team;
  const bool reports_shared_size = has_clang23_environment && launch.dynamic_shared_bytes > 0;
  return buffer_bytes || reports_shared_size ? sizeof(LaunchEnvironmentHeader) + buffer_bytes : 0;
}

LaunchEnvironmentHeader KernelPlan::environment_header(const Launch& launch,
                                                       std::uintptr_t address) const {
  const std::uint64_t buffer = address + sizeof(LaunchEnvironmentHeader);
  // {buffer, fallback memory, u32 finished teams, u32 dynamic shared bytes}
  if (has_clang23_environment) return {buffer, 0, std::uint64_t{launch.dynamic_shared_bytes} << 32};
  // {two u32 counters, buffer}
  return {0, buffer};
}

}  // namespace baton
