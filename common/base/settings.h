// Every environment variable that Baton reads. docs/settings.md describes them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "baton/v2/plugin.h"
#include "common/base/thresholds.h"

namespace baton {

using v2::GpuPolicy;

enum class OffloadPolicy : std::uint8_t { optional, mandatory, disabled };
enum class CopyMode : std::uint8_t { automatic, engine, kernel };

// What launches on a GPU get where the construct does not say. A limit of 0 is no limit.
struct LaunchSettings {
  std::uint32_t max_teams = 0;
  std::uint32_t max_threads = 0;
  std::uint32_t min_threads_for_short_loops = 32;
  std::uint32_t teams_per_compute_unit = 4;
  std::uint32_t dynamic_shared_bytes = 0;
  bool reuses_teams_in_long_loops = true;
};

// Compiling bitcode, and keeping the result.
struct JitSettings {
  std::string compiler;                  // Empty: search PATH.
  std::chrono::seconds time_limit{600};  // 0: no limit.
  std::uint32_t optimization_level = 3;
  bool use_cache = true;
  std::string cache_directory;    // As the user named it, or empty.
  std::string default_directory;  // Empty for a user without a home.
  std::uint64_t cache_bytes = 1024 * MiB;
  std::string user_key;
};

struct Settings {
  std::string plugins;
  OffloadPolicy offload = OffloadPolicy::optional;
  int default_device = 0;  // Used only in a program that has no libomp to ask.
  bool starts_early = false;
  bool takes_over_tasks = true;
  CopyMode copy_mode = CopyMode::automatic;
  Thresholds thresholds;
  DeviceOptions device;
  GpuPolicy policy;
  LaunchSettings launch;
  JitSettings jit;
  std::uint32_t device_debug_bits = 0;
  std::uint32_t info_bits = 0;
  std::string profile_pattern;
  std::string check_folder;
  bool zero_copy_on_discrete_gpus = false;
  bool always_attaches = false;
};

// Gives a variable's value, or null.
using Environment = std::function<const char*(const char* name)>;

// An empty value counts as unset. The error names the setting, its value and the valid forms.
Result<Settings> parse_settings(const Environment& environment);

std::vector<std::string> setting_names();

// These read the settings only if their own variable is set, since otherwise a program may still
// change its environment before its first offload.
bool drivers_start_early();
bool takes_over_tasks();

// The process's settings, read on first use. A bad one ends the program.
const Settings& settings();

}  // namespace baton
