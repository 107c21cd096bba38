#include "common/image/launch_shape.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/base/report.h"

namespace baton {
namespace {

std::uint64_t capped(std::uint64_t value, std::uint64_t limit_or_zero) {
  return limit_or_zero ? std::min(value, limit_or_zero) : value;
}

std::uint64_t divide_up(std::uint64_t value, std::uint64_t divisor) {
  return (value - 1) / divisor + 1;
}

// 0 leaves the number to the runtime.
std::uint64_t choose_threads(const KernelTraits& kernel, std::uint64_t asked_threads,
                             std::uint64_t default_threads, const LaunchSettings& settings) {
  const std::uint64_t serial_wave =
      kernel.mode == ExecutionMode::generic ? kernel.hardware.wave_size : 0;
  std::uint64_t threads = asked_threads
                              ? asked_threads + serial_wave
                              : std::max<std::uint64_t>(default_threads, kernel.min_threads);
  // OMP_TEAMS_THREAD_LIMIT counts a team's threads, of which the serial wave is none.
  if (settings.max_threads) threads = std::min(threads, settings.max_threads + serial_wave);
  return capped(capped(threads, kernel.max_threads), kernel.hardware.max_group_size);
}

SharedFallback asked_fallback(const abi::KernelArguments& region) {
  constexpr std::uint64_t mask = abi::kernel_flag::shared_memory_fallback;
  return static_cast<SharedFallback>((region.flags & mask) >> std::countr_zero(mask));
}

// For a request that does not fit: succeeds if the kernel can do without shared memory.
[[gnu::cold]] Result<> check_fallback(const KernelTraits& kernel,
                                      const abi::KernelArguments& region, std::uint32_t asked_bytes,
                                      const DeviceInfo& device) {
  constexpr std::uint32_t first_version_with_fallbacks = 5;  // Clang 23.
  const SharedFallback fallback = asked_fallback(region);
  std::string_view obstacle;
  if (fallback != SharedFallback::none && asked_bytes == region.dynamic_shared_bytes) {
    if (fallback > SharedFallback::device_memory) {
      obstacle = "; its fallback is one that Baton does not know";
    } else if (region.version < first_version_with_fallbacks) {
      obstacle = "; kernels can take a fallback only from clang 23 on";
    } else if (kernel.mode == ExecutionMode::bare) {
      obstacle = "; a bare kernel cannot take a fallback";
    } else {
      return {};
    }
  }
  const std::string taken =
      kernel.static_shared_bytes == 0
          ? ""
          : fmt::format(", of which the kernel takes {}", format_bytes(kernel.static_shared_bytes));
  return fail("it asks for {} of shared memory per team, and the device has {}{}{}",
              format_bytes(asked_bytes), format_bytes(device.max_shared_bytes), taken, obstacle);
}

}  // namespace

TeamBlock team_block(const abi::KernelArguments& region, const Launch& launch) {
  if (launch.dynamic_shared_bytes >= region.dynamic_shared_bytes)
    return {launch.dynamic_shared_bytes};
  const SharedFallback fallback = asked_fallback(region);
  return {fallback == SharedFallback::device_memory ? region.dynamic_shared_bytes : 0, fallback};
}

Result<> shape_region(const KernelTraits& kernel, const abi::KernelArguments& region,
                      const DeviceInfo& device, const v2::DeviceProperties& properties,
                      const LaunchSettings& settings, Launch& launch) {
  launch.dynamic_shared_bytes =
      std::max(region.dynamic_shared_bytes, settings.dynamic_shared_bytes);
  if (std::uint64_t{launch.dynamic_shared_bytes} + kernel.static_shared_bytes >
      device.max_shared_bytes) [[unlikely]]
    BATON_TRY(
        check_fallback(kernel, region, std::exchange(launch.dynamic_shared_bytes, 0), device));

  const std::uint32_t asked_teams = abi::is_absent_clause(region.teams[0]) ? 1 : region.teams[0];
  const std::uint32_t asked_threads =
      abi::is_absent_clause(region.threads[0]) ? 0 : region.threads[0];
  if (kernel.mode == ExecutionMode::bare) {
    launch.groups = {asked_teams, region.teams[1], region.teams[2]};
    launch.group_size = {asked_threads, region.threads[1], region.threads[2]};
    std::ranges::replace(launch.groups, 0U, 1U);
    std::ranges::replace(launch.group_size, 0U, 1U);
    return {};
  }

  const std::uint64_t default_teams =
      properties.default_groups
          ? properties.default_groups
          : std::uint64_t{settings.teams_per_compute_unit} * device.compute_units;
  const std::uint64_t trips = region.trip_count;
  std::uint64_t threads =
      choose_threads(kernel, asked_threads, properties.default_group_size, settings);
  std::uint64_t teams = asked_teams ? asked_teams : default_teams;
  if (!asked_teams && trips > 0) {
    const std::uint64_t most_teams = settings.reuses_teams_in_long_loops ? teams : trips;
    if (kernel.mode == ExecutionMode::spmd_without_loop) {
      teams = divide_up(trips, threads);
    } else if (kernel.mode != ExecutionMode::spmd) {
      teams = std::min(most_teams, trips);
    } else {
      // A short loop spreads over more compute units in smaller teams.
      if (!asked_threads && trips < teams * threads)
        threads = std::min(threads, std::max<std::uint64_t>(std::bit_ceil(divide_up(trips, teams)),
                                                            settings.min_threads_for_short_loops));
      teams = std::min(most_teams, divide_up(trips, threads));
    }
  }
  // OMP_NUM_TEAMS bounds only constructs without a num_teams clause (OpenMP 5.2, 10.2).
  if (kernel.mode != ExecutionMode::spmd_without_loop && !asked_teams)
    teams = capped(teams, settings.max_teams);
  teams = capped(teams, properties.max_grid_threads ? properties.max_grid_threads / threads
                                                    : device.max_groups);
  launch.groups = {static_cast<std::uint32_t>(teams), 1, 1};
  launch.group_size = {static_cast<std::uint32_t>(threads), 1, 1};
  if (kernel.mode == ExecutionMode::spmd_without_loop && teams * threads < trips) [[unlikely]]
    return fail(
        "it was compiled to need a thread for each of its {} iterations, and can have only {}: "
        "build it without -fopenmp-assume-teams-oversubscription and "
        "-fopenmp-assume-threads-oversubscription",
        trips, teams * threads);
  return {};
}

}  // namespace baton
