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

// Each method reads one variable into a field, if it is set. The first bad value is the error.
class VariableReader {
 public:
  explicit VariableReader(const Environment& environment) : environment_(environment) {}

  template <class Field, class Parse>
  void read(const char* name, Field& field, Parse parse) {
    const char* value = environment_(name);
    if (!value || trim(value).empty() || !result) return;
    const auto parsed = parse(trim(value));
    if (parsed) field = static_cast<Field>(*parsed);
    if (!parsed) result = fail("{}=\"{}\" is not valid: {}", name, value, parsed.error().message);
  }

  void text(const char* name, std::string& field) {
    read(name, field, [](Text text) { return Result<Text>(text); });
  }

  void choice(const char* name, auto& field, std::initializer_list<Text> choices) {
    read(name, field, [&](Text text) { return parse_choice(text, choices); });
  }

  void count(const char* name, auto& field, std::int64_t least, std::int64_t most = largest_count) {
    read(name, field, [&](Text text) { return parse_integer(text, least, most); });
  }

  void size(const char* name, auto& field, std::size_t least = 0, std::size_t most = largest_size) {
    read(name, field, [&](Text text) { return parse_size(text, least, most); });
  }

  Result<> result;

 private:
  const Environment& environment_;
};

Result<bool> refuse_record_and_replay(Text text) {
  if (!BATON_TRY(parse_switch(text))) return false;
  return fail("Baton does not record or replay kernels; unset it, or use LLVM's runtime");
}

Result<bool> refuse_jit_debugging(Text /*text*/) {
  return fail("Baton's JIT neither shows nor replaces its IR; unset it, or use LLVM's runtime");
}

bool is_set(const char* name) {
  const char* value = std::getenv(name);
  return value && !trim(value).empty();
}

// The XDG rules have relative paths ignored.
std::string default_cache_directory(const Environment& environment) {
  const char* cache = environment("XDG_CACHE_HOME");
  if (cache && *cache == '/') return fmt::format("{}/baton/jit", cache);
  const char* home = environment("HOME");
  return home && *home == '/' ? fmt::format("{}/.cache/baton/jit", home) : "";
}

Result<> read_variables(const Environment& environment, Settings& to) {
  VariableReader in(environment);
  in.text("LIBOMPTARGET_PLUGIN", to.plugins);
  in.choice("OMP_TARGET_OFFLOAD", to.offload, {"default", "mandatory", "disabled"});
  in.count("OMP_DEFAULT_DEVICE", to.default_device, -2);
  in.choice("BATON_START", to.starts_early, {"late", "early"});
  in.read("BATON_TASKS", to.takes_over_tasks, parse_switch);
  in.read("OMPX_APU_MAPS", to.zero_copy_on_discrete_gpus, parse_switch);
  in.read("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS", to.always_attaches, parse_switch);
  in.count("LIBOMPTARGET_DEVICE_RTL_DEBUG", to.device_debug_bits, 0);
  in.count("LIBOMPTARGET_INFO", to.info_bits, -1, 0xffffffff);
  in.text("LIBOMPTARGET_PROFILE", to.profile_pattern);
  in.text("BATON_CHECK_FOLDER", to.check_folder);

  LaunchSettings& launch = to.launch;
  in.count("OMP_NUM_TEAMS", launch.max_teams, 0);
  in.count("OMP_TEAMS_THREAD_LIMIT", launch.max_threads, 0);
  in.count("LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT", launch.min_threads_for_short_loops, 1);
  in.read("LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT", launch.reuses_teams_in_long_loops,
          parse_switch);
  in.size("LIBOMPTARGET_SHARED_MEMORY_SIZE", launch.dynamic_shared_bytes, 0, largest_count);
  in.count("LIBOMPTARGET_AMDGPU_TEAMS_PER_CU", launch.teams_per_compute_unit, 1, 65536);

  in.size("LIBOMPTARGET_STACK_SIZE", to.device.stack_bytes, 0, largest_count);
  in.size("LIBOMPTARGET_HEAP_SIZE", to.device.heap_bytes);
  in.count("LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES", to.device.hardware_queues, 1, 128);
  in.count("LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE", to.device.queue_packets, 1, 131072);
  in.count("LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT", to.policy.spin_time, 0, 0xffffffff);
  in.choice("BATON_KERNEL_ARGUMENTS", to.policy.arguments_on_device, {"host", "device"});
  in.choice("BATON_WAIT", to.policy.waits_sleep, {"spin", "sleep"});
  in.read("BATON_WAIT_LIMIT", to.device.wait_limit, parse_seconds);

  in.choice("BATON_COPY", to.copy_mode, {"auto", "engine", "kernel"});
  in.size("BATON_KERNEL_COPY_SIZE", to.thresholds.kernel_copy_bytes);
  in.size("BATON_BUSY_KERNEL_COPY_SIZE", to.thresholds.busy_kernel_copy_bytes);
  in.size("BATON_PINNED_PROBE_SIZE", to.thresholds.pinned_probe_bytes);
  in.size("BATON_DIRECT_COPY_SIZE", to.thresholds.direct_copy_bytes);
  in.size("BATON_STAGING_SIZE", to.thresholds.staging_bytes, 4 * KiB);
  in.size("BATON_MEMORY_CACHE_SIZE", to.thresholds.cached_bytes);

  in.count("LIBOMPTARGET_JIT_OPT_LEVEL", to.jit.optimization_level, 0, 3);
  in.text("BATON_JIT_COMPILER", to.jit.compiler);
  in.read("BATON_JIT_TIME_LIMIT", to.jit.time_limit, parse_seconds);
  in.read("BATON_CACHE", to.jit.use_cache, parse_switch);
  in.text("BATON_CACHE_DIR", to.jit.cache_directory);
  in.size("BATON_CACHE_SIZE", to.jit.cache_bytes, 4 * KiB);
  in.text("BATON_CACHE_KEY", to.jit.user_key);

  bool refused = false;
  in.read("LIBOMPTARGET_RECORD", refused, refuse_record_and_replay);
  in.read("LIBOMPTARGET_REPLAY", refused, refuse_record_and_replay);
  in.read("LIBOMPTARGET_JIT_PRE_OPT_IR_MODULE", refused, refuse_jit_debugging);
  in.read("LIBOMPTARGET_JIT_POST_OPT_IR_MODULE", refused, refuse_jit_debugging);
  in.read("LIBOMPTARGET_JIT_REPLACEMENT_MODULE", refused, refuse_jit_debugging);
  in.read("LIBOMPTARGET_JIT_REPLACEMENT_OBJECT", refused, refuse_jit_debugging);
  return in.result;
}

}  // namespace

Result<Settings> parse_settings(const Environment& environment) {
  Settings parsed;
  BATON_TRY(read_variables(environment, parsed));
  parsed.device.copy_kernels = parsed.copy_mode != CopyMode::engine;
  parsed.jit.default_directory = default_cache_directory(environment);
  return parsed;
}

std::vector<std::string> setting_names() {
  std::vector<std::string> names;
  Settings unused;
  const auto note = [&](const char* name) { return names.emplace_back(name), nullptr; };
  static_cast<void>(read_variables(note, unused));
  return names;
}

bool drivers_start_early() { return is_set("BATON_START") && settings().starts_early; }
bool takes_over_tasks() { return !is_set("BATON_TASKS") || settings().takes_over_tasks; }

const Settings& settings() {
  const Result<Settings>& parsed = made_once([] {
    return new Result<Settings>(parse_settings([](const char* name) { return std::getenv(name); }));
  });
  if (!parsed) report_fatal(parsed.error().message);
  return *parsed;
}

}  // namespace baton
