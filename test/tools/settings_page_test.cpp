// docs/settings.md must list exactly the settings that the code reads, and the right defaults.
#include <filesystem>
#include <regex>
#include <set>

#include "common/base/setting_values.h"
#include "common/base/settings.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

// Each row's setting, with its default.
std::map<std::string, std::string> documented() {
  std::map<std::string, std::string> rows;
  for (const std::string& line : split(read_file(source_dir() + "/docs/settings.md"), '\n'))
    if (line.starts_with("| `")) rows[split(line, '`').at(1)] = trim(split(line, '|').at(2));
  return rows;
}

TEST(SettingsPage, ListsExactlyWhatTheCodeReads) {
  const auto names = setting_names();
  std::set<std::string> read(names.begin(), names.end());
  const std::regex quoted_name(R"re("((BATON|LIBOMPTARGET|OMPX)_[A-Z_]+)")re");
  for (const char* part : {"/common", "/plugins", "/runtime", "/sim", "/tools"}) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(source_dir() + part)) {
      if (file.path().extension() != ".cpp" && file.path().extension() != ".h") continue;
      const std::string text = read_file(file.path());
      for (std::sregex_iterator match(text.begin(), text.end(), quoted_name), end; match != end;)
        read.insert(match++->str(1));
    }
  }
  std::set<std::string> listed;
  for (const auto& [name, value] : documented()) listed.insert(name);
  EXPECT_EQ(listed, read);
}

TEST(SettingsPage, GivesTheDefaultsOfTheCode) {
  const auto rows = documented();
  const Settings code;
  const std::map<std::string, std::uint64_t> numbers = {
      {"BATON_KERNEL_COPY_SIZE", code.thresholds.kernel_copy_bytes},
      {"BATON_BUSY_KERNEL_COPY_SIZE", code.thresholds.busy_kernel_copy_bytes},
      {"BATON_PINNED_PROBE_SIZE", code.thresholds.pinned_probe_bytes},
      {"BATON_DIRECT_COPY_SIZE", code.thresholds.direct_copy_bytes},
      {"BATON_STAGING_SIZE", code.thresholds.staging_bytes},
      {"BATON_CACHE_SIZE", code.jit.cache_bytes},
      {"LIBOMPTARGET_JIT_OPT_LEVEL", code.jit.optimization_level},
      {"LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT", code.launch.min_threads_for_short_loops},
      {"LIBOMPTARGET_AMDGPU_TEAMS_PER_CU", code.launch.teams_per_compute_unit},
      {"LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES", code.device.hardware_queues},
      {"LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE", code.device.queue_packets}};
  for (const auto& [name, value] : numbers)
    EXPECT_EQ(parse_size(rows.at(name), 0, UINT64_MAX).value(), value) << name;
  EXPECT_EQ(parse_seconds(rows.at("BATON_JIT_TIME_LIMIT")).value(), code.jit.time_limit.count());
}

}  // namespace
}  // namespace baton::test
