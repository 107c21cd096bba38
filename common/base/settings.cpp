#include "common/base/settings.h"

#include <cstdlib>
#include <limits>

#include "common/base/once.h"
#include "common/base/report.h"
#include "common/base/setting_values.h"

namespace baton {
namespace {

using Text = std::string_view;

constexpr std::int64_t largest_count = std::numeric_limits<std::int32_t>::max();
constexpr std::uint64_t largest_size = std::uint64_t{1} << 50;

template <class Field, class Value>
Result<> assign(Field& field, Result<Value> parsed) {
  field = static_cast<Field>(BATON_TRY(std::move(parsed)));
  return {};
}

Result<> assign_count(std::uint32_t& field, Text text, std::int64_t least,
                      std::int64_t most = largest_count) {
  return assign(field, parse_integer(text, least, most));
}

template <class Field>
Result<> assign_size(Field& field, Text text, std::uint64_t least = 0,
                     std::uint64_t most = largest_size) {
  return assign(field, parse_size(text, least, most));
}

Result<> refuse_record_and_replay(Settings&, Text text) {
  if (BATON_TRY(parse_switch(text)))
    return fail("Baton does not record or replay kernels; unset it, or use LLVM's runtime");
  return {};
}

Result<> refuse_jit_debugging(Settings&, Text) {
  return fail("Baton's JIT neither shows nor replaces its IR; unset it, or use LLVM's runtime");
}

// The XDG rules have relative paths ignored.
std::string default_cache_directory(const Environment& environment) {
  const char* cache = environment("XDG_CACHE_HOME");
  if (cache && *cache == '/') return fmt::format("{}/baton/jit", cache);
  const char* home = environment("HOME");
  return home && *home == '/' ? fmt::format("{}/.cache/baton/jit", home) : "";
}

struct Definition {
  const char* name;
  Result<> (*apply)(Settings&, Text);
};

constexpr Definition definitions[] = {
    {"LIBOMPTARGET_PLUGIN",
     [](Settings& to, Text text) { return assign(to.plugins, Result<Text>(text)); }},
    {"OMP_TARGET_OFFLOAD",
     [](Settings& to, Text text) {
       return assign(to.offload, parse_choice(text, {"default", "mandatory", "disabled"}));
     }},
    {"OMP_DEFAULT_DEVICE",
     [](Settings& to, Text text) {
       return assign(to.default_device, parse_integer(text, -2, largest_count));
     }},
    {"BATON_START",
     [](Settings& to, Text text) {
       return assign(to.starts_early, parse_choice(text, {"late", "early"}));
     }},
    {"OMP_NUM_TEAMS",
     [](Settings& to, Text text) { return assign_count(to.launch.max_teams, text, 0); }},
    {"OMP_TEAMS_THREAD_LIMIT",
     [](Settings& to, Text text) { return assign_count(to.launch.max_threads, text, 0); }},
    {"OMPX_APU_MAPS",
     [](Settings& to, Text text) {
       return assign(to.zero_copy_on_discrete_gpus, parse_switch(text));
     }},
    {"LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT",
     [](Settings& to, Text text) {
       return assign_count(to.launch.min_threads_for_short_loops, text, 1);
     }},
    {"LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT",
     [](Settings& to, Text text) {
       return assign(to.launch.reuses_teams_in_long_loops, parse_switch(text));
     }},
    {"LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS",
     [](Settings& to, Text text) { return assign(to.always_attaches, parse_switch(text)); }},
    {"LIBOMPTARGET_SHARED_MEMORY_SIZE",
     [](Settings& to, Text text) {
       return assign_size(to.launch.dynamic_shared_bytes, text, 0, largest_count);
     }},
    {"LIBOMPTARGET_STACK_SIZE",
     [](Settings& to, Text text) {
       return assign_size(to.device.stack_bytes, text, 0, largest_count);
     }},
    {"LIBOMPTARGET_HEAP_SIZE",
     [](Settings& to, Text text) { return assign_size(to.device.heap_bytes, text); }},
    {"LIBOMPTARGET_DEVICE_RTL_DEBUG",
     [](Settings& to, Text text) { return assign_count(to.device_debug_bits, text, 0); }},
    {"LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES",
     [](Settings& to, Text text) { return assign_count(to.device.hardware_queues, text, 1, 128); }},
    {"LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE",
     [](Settings& to, Text text) {
       return assign_count(to.device.queue_packets, text, 1, 131072);
     }},
    {"LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT",
     [](Settings& to, Text text) {
       return assign(to.policy.spin_time, parse_integer(text, 0, 0xffffffff));
     }},
    {"LIBOMPTARGET_AMDGPU_TEAMS_PER_CU",
     [](Settings& to, Text text) {
       return assign_count(to.launch.teams_per_compute_unit, text, 1, 65536);
     }},
    {"LIBOMPTARGET_INFO",
     [](Settings& to, Text text) { return assign_count(to.info_bits, text, -1, 0xffffffff); }},
    {"LIBOMPTARGET_PROFILE",
     [](Settings& to, Text text) { return assign(to.profile_pattern, Result<Text>(text)); }},
    {"LIBOMPTARGET_RECORD", refuse_record_and_replay},
    {"LIBOMPTARGET_REPLAY", refuse_record_and_replay},
    {"LIBOMPTARGET_JIT_PRE_OPT_IR_MODULE", refuse_jit_debugging},
    {"LIBOMPTARGET_JIT_POST_OPT_IR_MODULE", refuse_jit_debugging},
    {"LIBOMPTARGET_JIT_REPLACEMENT_MODULE", refuse_jit_debugging},
    {"LIBOMPTARGET_JIT_REPLACEMENT_OBJECT", refuse_jit_debugging},
    {"BATON_COPY",
     [](Settings& to, Text text) {
       return assign(to.copy_mode, parse_choice(text, {"auto", "engine", "kernel"}));
     }},
    {"BATON_KERNEL_COPY_SIZE",
     [](Settings& to, Text text) { return assign_size(to.thresholds.kernel_copy_bytes, text); }},
    {"BATON_BUSY_KERNEL_COPY_SIZE",
     [](Settings& to, Text text) {
       return assign_size(to.thresholds.busy_kernel_copy_bytes, text);
     }},
    {"BATON_PINNED_PROBE_SIZE",
     [](Settings& to, Text text) { return assign_size(to.thresholds.pinned_probe_bytes, text); }},
    {"BATON_DIRECT_COPY_SIZE",
     [](Settings& to, Text text) { return assign_size(to.thresholds.direct_copy_bytes, text); }},
    {"BATON_STAGING_SIZE",
     [](Settings& to, Text text) {
       return assign_size(to.thresholds.staging_bytes, text, 4 * KiB);
     }},
    {"BATON_MEMORY_CACHE_SIZE",
     [](Settings& to, Text text) { return assign_size(to.thresholds.cached_bytes, text); }},
    {"LIBOMPTARGET_JIT_OPT_LEVEL",
     [](Settings& to, Text text) { return assign_count(to.jit.optimization_level, text, 0, 3); }},
    {"BATON_JIT_COMPILER",
     [](Settings& to, Text text) { return assign(to.jit.compiler, Result<Text>(text)); }},
    {"BATON_JIT_TIME_LIMIT",
     [](Settings& to, Text text) { return assign(to.jit.time_limit, parse_seconds(text)); }},
    {"BATON_CACHE",
     [](Settings& to, Text text) { return assign(to.jit.use_cache, parse_switch(text)); }},
    {"BATON_CACHE_DIR",
     [](Settings& to, Text text) { return assign(to.jit.cache_directory, Result<Text>(text)); }},
    {"BATON_CACHE_SIZE",
     [](Settings& to, Text text) { return assign_size(to.jit.cache_bytes, text, 4 * KiB); }},
    {"BATON_CACHE_KEY",
     [](Settings& to, Text text) { return assign(to.jit.user_key, Result<Text>(text)); }},
    {"BATON_KERNEL_ARGUMENTS",
     [](Settings& to, Text text) {
       return assign(to.policy.arguments_on_device, parse_choice(text, {"host", "device"}));
     }},
    {"BATON_WAIT",
     [](Settings& to, Text text) {
       return assign(to.policy.waits_sleep, parse_choice(text, {"spin", "sleep"}));
     }},
    {"BATON_WAIT_LIMIT",
     [](Settings& to, Text text) { return assign(to.device.wait_limit, parse_seconds(text)); }},
};

}  // namespace

Result<Settings> parse_settings(const Environment& environment) {
  Settings parsed;
  for (const auto& [name, apply] : definitions) {
    const char* value = environment(name);
    if (!value || trim(value).empty()) continue;
    if (const auto applied = apply(parsed, trim(value)); !applied)
      return fail("{}=\"{}\" is not valid: {}", name, value, applied.error().message);
  }
  parsed.device.copy_kernels = parsed.copy_mode != CopyMode::engine;
  parsed.jit.default_directory = default_cache_directory(environment);
  return parsed;
}

std::vector<std::string> setting_names() {
  std::vector<std::string> names;
  for (const auto& definition : definitions) names.emplace_back(definition.name);
  return names;
}

bool drivers_start_early() {
  const char* value = std::getenv("BATON_START");
  return value && !trim(value).empty() && settings().starts_early;
}

const Settings& settings() {
  const Result<Settings>& parsed = made_once([] {
    return new Result<Settings>(parse_settings([](const char* name) { return std::getenv(name); }));
  });
  if (!parsed) report_fatal(parsed.error().message);
  return *parsed;
}

}  // namespace baton
