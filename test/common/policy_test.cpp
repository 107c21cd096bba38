// Settings, plugin lists and launch shapes: the decisions that need no device.
#include <gtest/gtest.h>

#include <map>

#include "common/backend/backend.h"
#include "common/base/setting_values.h"
#include "common/image/kernel_plan.h"

namespace baton::test {
namespace {

Result<Settings> parse_with(const std::map<std::string, std::string>& variables) {
  return parse_settings([&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second.c_str();
  });
}

TEST(SettingValues, OrdinarySpellingsWork) {
  for (const char* text : {"64M", "64m", " 64 MiB ", "64MB", "65536k", "0.0625 GiB", "67108864"})
    EXPECT_EQ(parse_size(text, 0, UINT64_MAX).value_or(0), 64 * MiB) << text;
  for (const char* text : {"on", "TRUE", " 1", "Yes"})
    EXPECT_TRUE(parse_switch(text).value()) << text;
  for (const char* text : {"Off", "false ", "0", "no"})
    EXPECT_FALSE(parse_switch(text).value()) << text;
  for (const char* text : {"16", "+16", "0x10", " 0X10 "})
    EXPECT_EQ(parse_integer(text, 0, 99).value_or(0), 16) << text;
  for (const char* text : {"120", "120s", "2 min", "2M"})
    EXPECT_EQ(parse_seconds(text).value_or(0), 120) << text;
}

TEST(SettingValues, NonsenseIsRefused) {
  for (const char* text : {"", "M", "-1", "1,5M", "1.2.3", "64 MiBs", "1e9", "99999999999999T"})
    EXPECT_FALSE(parse_size(text, 0, UINT64_MAX)) << text;
  for (const char* text : {"", "abc", "1.5", "4 4", "100", "-1", "0x"})
    EXPECT_FALSE(parse_integer(text, 0, 99)) << text;
  EXPECT_FALSE(parse_seconds("0.2"));
}

TEST(Settings, EachReachesItsField) {
  const Settings set = parse_with({{"LIBOMPTARGET_PLUGIN", " cuda "},
                                   {"OMP_TARGET_OFFLOAD", "MANDATORY"},
                                   {"OMP_DEFAULT_DEVICE", "3"},
                                   {"OMP_NUM_TEAMS", "5"},
                                   {"OMP_TEAMS_THREAD_LIMIT", "6"},
                                   {"OMPX_APU_MAPS", "on"},
                                   {"LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT", "7"},
                                   {"LIBOMPTARGET_SHARED_MEMORY_SIZE", "8"},
                                   {"LIBOMPTARGET_STACK_SIZE", "9"},
                                   {"LIBOMPTARGET_HEAP_SIZE", "10"},
                                   {"LIBOMPTARGET_DEVICE_RTL_DEBUG", "11"},
                                   {"LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES", "12"},
                                   {"LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE", "128"},
                                   {"LIBOMPTARGET_AMDGPU_TEAMS_PER_CU", "13"},
                                   {"BATON_COPY", "Engine"},
                                   {"BATON_KERNEL_COPY_SIZE", "14"},
                                   {"BATON_BUSY_KERNEL_COPY_SIZE", "15"},
                                   {"BATON_PINNED_PROBE_SIZE", "16"},
                                   {"BATON_DIRECT_COPY_SIZE", "17"},
                                   {"BATON_STAGING_SIZE", "18K"},
                                   {"BATON_MEMORY_CACHE_SIZE", "19"},
                                   {"BATON_WAIT_LIMIT", "20"}})
                           .value();
  EXPECT_EQ(set.plugins, "cuda");
  EXPECT_EQ(set.offload, OffloadPolicy::mandatory);
  EXPECT_EQ(set.copy_mode, CopyMode::engine);
  EXPECT_FALSE(set.device.copy_kernels);
  EXPECT_TRUE(set.zero_copy_on_discrete_gpus);
  const auto& [launch, device, limits] = std::tie(set.launch, set.device, set.thresholds);
  const std::vector<std::uint64_t> numbers = {std::uint64_t(set.default_device),
                                              launch.max_teams,
                                              launch.max_threads,
                                              launch.min_threads_for_short_loops,
                                              launch.dynamic_shared_bytes,
                                              *device.stack_bytes,
                                              *device.heap_bytes,
                                              set.device_debug_bits,
                                              device.hardware_queues,
                                              device.queue_packets,
                                              launch.teams_per_compute_unit,
                                              limits.kernel_copy_bytes,
                                              limits.busy_kernel_copy_bytes,
                                              limits.pinned_probe_bytes,
                                              limits.direct_copy_bytes,
                                              limits.staging_bytes,
                                              *limits.cached_bytes,
                                              std::uint64_t(device.wait_limit.count())};
  EXPECT_EQ(numbers, (std::vector<std::uint64_t>{3, 5, 6, 7, 8, 9, 10, 11, 12, 128, 13, 14, 15, 16,
                                                 17, 18 * KiB, 19, 20}));
}

TEST(Settings, EmptyIsUnsetAndBadIsNamedWithItsForms) {
  EXPECT_EQ(parse_with({{"BATON_COPY", "  "}})->copy_mode, CopyMode::automatic);
  EXPECT_EQ(parse_with({{"BATON_COPY", "fast"}}).error().message,
            "BATON_COPY=\"fast\" is not valid: use one of auto, engine, kernel");
  for (const char* name : {"LIBOMPTARGET_RECORD", "LIBOMPTARGET_REPLAY"}) {
    EXPECT_TRUE(parse_with({{name, "0"}}));
    EXPECT_NE(parse_with({{name, "1"}}).error().message.find("does not record"), std::string::npos);
  }
}

TEST(PluginList, NamesAreFoldedAndPathsAreNot) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(parse_plugin_list("").value(), (Names{"amdgpu", "cuda", "host"}));
  EXPECT_EQ(parse_plugin_list("CUDA, x86_64,,Host,./My.so").value(),
            (Names{"cuda", "host", "./My.so"}));
  EXPECT_FALSE(parse_plugin_list("cuda,rocm"));
  EXPECT_FALSE(parse_plugin_list(","));
}

const v2::DeviceProperties nvidia{.default_group_size = 128, .default_groups = 3200};
const v2::DeviceProperties amd{.max_grid_threads = UINT32_MAX};

TEST(LaunchShape, MatchesLlvm) {
  using enum ExecutionMode;
  struct Row {
    const v2::DeviceProperties& properties;
    ExecutionMode mode;
    std::uint32_t teams_clause, threads_clause;
    std::uint64_t trips;
    std::uint32_t teams, threads;
  };
  const Row rows[] = {{nvidia, spmd, 0, 0, 100, 4, 32},
                      {nvidia, spmd, 0, 0, 10000, 313, 32},
                      {nvidia, spmd, 0, 0, 200000, 3125, 64},
                      {nvidia, spmd, 0, 0, 1ULL << 40, 3200, 128},
                      {nvidia, spmd, 0, 0, 0, 3200, 128},
                      {nvidia, spmd, 0, 100, 1000, 10, 100},
                      {nvidia, spmd, 7, 5000, 10, 7, 1024},
                      {nvidia, generic, 0, 64, 10, 10, 96},
                      {nvidia, generic_as_spmd, 0, 64, 10, 10, 64},
                      {nvidia, spmd_without_loop, 0, 0, 1 << 20, 8192, 128},
                      {nvidia, bare, 3, 5, 99, 3, 5},
                      {amd, spmd, 0, 0, 0, 440, 256},
                      {amd, spmd, 1 << 30, 0, 0, (1 << 24) - 1, 256}};
  for (const Row& row : rows) {
    Launch launch;
    ASSERT_TRUE(shape_region(
        {.mode = row.mode, .hardware = {1024, 32}},
        {.trip_count = row.trips, .teams = {row.teams_clause}, .threads = {row.threads_clause}},
        {.compute_units = 110, .max_groups = INT32_MAX}, row.properties, {}, launch));
    EXPECT_EQ(std::pair(launch.groups[0], launch.group_size[0]), std::pair(row.teams, row.threads))
        << "row " << &row - rows;
  }
}

TEST(LaunchShape, AKernelWithoutALoopCoversItsIterationsOrFails) {
  const KernelTraits kernel{.mode = ExecutionMode::spmd_without_loop, .hardware = {1024, 64}};
  const DeviceInfo device{.max_groups = UINT32_MAX / 1024};
  abi::KernelArguments region{};
  Launch launch;
  region.trip_count = 3'000'000'000;
  ASSERT_TRUE(shape_region(kernel, region, device, amd, {}, launch));
  EXPECT_EQ(std::uint64_t{launch.groups[0]} * launch.group_size[0], region.trip_count);
  region.trip_count = 5'000'000'000;
  const Result<> refused = shape_region(kernel, region, device, amd, {}, launch);
  ASSERT_FALSE(refused);
  EXPECT_NE(refused.error().message.find("5000000000 iterations"), std::string::npos);
  region.teams[0] = 2;
  region.trip_count = 1000;
  EXPECT_FALSE(shape_region(kernel, region, device, amd, {}, launch));
}

TEST(LaunchShape, SharedMemoryThatDoesNotFitFallsBackAsAsked) {
  constexpr std::uint64_t aborts = 0, is_null = 4, is_device_memory = 8;
  KernelPlan plan{.traits = {.mode = ExecutionMode::spmd, .static_shared_bytes = 100},
                  .reduction_bytes_per_team = 8,
                  .has_clang23_environment = true};
  Launch launch;
  TeamBlock block;
  const auto shape = [&](std::uint32_t bytes, std::uint64_t flags, std::uint32_t version = 5) {
    const abi::KernelArguments region{
        .version = version, .flags = flags, .teams = {3}, .dynamic_shared_bytes = bytes};
    const bool fits =
        shape_region(plan.traits, region, {.max_shared_bytes = 1000}, amd, {}, launch).has_value();
    block = team_block(region, launch);
    return fits;
  };
  const auto header = [&] { return plan.environment_header(launch, 0x1000, block); };

  ASSERT_TRUE(shape(900, is_device_memory));
  EXPECT_EQ(launch.dynamic_shared_bytes, 900);
  EXPECT_EQ(header(), (LaunchEnvironmentHeader{0x1040, 0, 900ULL << 32, 0}));
  ASSERT_TRUE(shape(901, is_device_memory));
  EXPECT_EQ(launch.dynamic_shared_bytes, 0);
  EXPECT_EQ(header(), (LaunchEnvironmentHeader{0x1040, 0x1100, 901ULL << 32, 2}));
  EXPECT_EQ(plan.environment_bytes(launch, block), 0x100 + 3 * 901);
  plan.reduction_bytes_per_team = 0;
  ASSERT_TRUE(shape(901, is_null));
  EXPECT_EQ(header(), (LaunchEnvironmentHeader{0x1040, 0, 0, 1}));
  EXPECT_EQ(plan.environment_bytes(launch, block), sizeof(LaunchEnvironmentHeader));

  EXPECT_FALSE(shape(901, aborts));
  EXPECT_FALSE(shape(901, is_null | is_device_memory));
  EXPECT_FALSE(shape(901, is_device_memory, 3));
  plan.traits.mode = ExecutionMode::bare;
  EXPECT_FALSE(shape(901, is_device_memory));
}

TEST(LaunchShape, SettingsAndTheKernelCapIt) {
  Launch launch;
  const DeviceInfo device{.max_groups = INT32_MAX, .max_shared_bytes = 512};
  KernelTraits kernel{.mode = ExecutionMode::spmd, .hardware = {1024, 32}};
  ASSERT_TRUE(shape_region(kernel, {.threads = {500}}, device, nvidia,
                           {.max_teams = 9, .max_threads = 70, .dynamic_shared_bytes = 512},
                           launch));
  EXPECT_EQ(launch.groups[0], 9);
  EXPECT_EQ(launch.group_size[0], 70);
  EXPECT_EQ(launch.dynamic_shared_bytes, 512);
  kernel.max_threads = 192;
  ASSERT_TRUE(shape_region(kernel, {.teams = {50}, .threads = {500}}, device, nvidia, {}, launch));
  EXPECT_EQ(launch.group_size[0], 192);
}

}  // namespace
}  // namespace baton::test
