#include "tools/tune/tune.h"

#include <dlfcn.h>

#include <algorithm>

#include "common/base/report.h"
#include "tools/program/device_survey.h"
#include "tools/program/installation.h"
#include "tools/system/exit_status.h"
#include "tools/tune/choice.h"
#include "tools/tune/round_trip.h"

namespace baton::tools {
namespace {

constexpr std::uint64_t beyond_any_copy = 1024 * 1024 * MiB;
constexpr std::size_t smallest_trip = 64;

bool driver_is_simulated(const std::string& plugin) {
  void* driver =
      dlopen(plugin == "cuda" ? "libcuda.so.1" : "libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
  // The simulated kernel driver is preloaded, under a library that is real.
  return dlsym(RTLD_DEFAULT, "baton_sim_counter") || (driver && dlsym(driver, "baton_sim_counter"));
}

// As a user would write it in a shell.
std::string size_setting(std::uint64_t bytes) {
  for (const auto& [unit, name] : {std::pair(1024 * MiB, 'G'), {MiB, 'M'}, {KiB, 'K'}})
    if (bytes != 0 && bytes % unit == 0) return fmt::format("{}{}", bytes / unit, name);
  return std::to_string(bytes);
}

class Tuner {
 public:
  explicit Tuner(std::string plugin)
      : plugin_(std::move(plugin)), is_simulated_(driver_is_simulated(plugin_)) {}

  // Returns the lines for a shell. Each choice builds on those before it.
  Result<std::string> run() {
    trip_ = BATON_TRY(RoundTrip::open(plugin_, {}, largest_trip()));
    const DeviceInfo& info = trip_->context().info();
    fmt::print(stderr, "Timing a region that copies both ways, on {} ({}).\n", info.name,
               info.architecture);
    fmt::print(stderr, "Times are in microseconds: the median, and the quartiles.\n");
    if (is_simulated_)
      report("the driver is simulated, so the times mean nothing and the defaults stay");
    if (const auto loaded = trip_->load_kernel(); !loaded)
      report("the region has no kernel: " + loaded.error().message);

    if (trip_->context().routes().kernel) BATON_TRY(tune_kernel_copies());
    if (trip_->context().routes().pageable) BATON_TRY(tune_staging());
    BATON_TRY(tune_direct_copies());
    if (plugin_ == "amdgpu")
      BATON_TRY(
          tune_policy("BATON_KERNEL_ARGUMENTS", {"host", "device"}, {.arguments_on_device = true}));
    if (plugin_ == "amdgpu" || plugin_ == "cuda")
      BATON_TRY(tune_policy("BATON_WAIT", {"spin", "sleep"}, {.waits_sleep = true}));
    return exports_;
  }

 private:
  struct Way {
    std::string name;
    Thresholds thresholds;
    RoundTrip* trip;
  };

  std::size_t largest_trip() const { return is_simulated_ ? 256 * KiB : 64 * MiB; }

  std::vector<std::size_t> sizes_between(std::size_t first, std::size_t last) const {
    std::vector<std::size_t> sizes;
    for (std::size_t size = first; size <= std::min(last, largest_trip()); size *= 2)
      sizes.push_back(size);
    return sizes;
  }

  Way way_with(std::string name, const std::function<void(Thresholds&)>& change) const {
    Way way{std::move(name), best_, trip_.get()};
    change(way.thresholds);
    return way;
  }

  // The ways take turns, so that a change in the machine's speed meets them all.
  Result<std::vector<Timing>> compare(std::span<const Way> ways, std::size_t bytes) const {
    constexpr int least_turns = 4, runs_in_a_turn = 2;
    const auto enough =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(is_simulated_ ? 0 : 200);
    std::vector<std::vector<double>> samples(ways.size());
    for (int turn = 0; turn < least_turns || std::chrono::steady_clock::now() < enough; ++turn) {
      for (std::size_t i = 0; i < ways.size(); ++i) {
        BATON_TRY(ways[i].trip->time(bytes, ways[i].thresholds));  // Warms the caches.
        for (int run = 0; run < runs_in_a_turn; ++run)
          samples[i].push_back(BATON_TRY(ways[i].trip->time(bytes, ways[i].thresholds)));
      }
    }
    std::vector<Timing> timings;
    std::string line = fmt::format("{:>9}", format_bytes(bytes));
    for (std::size_t i = 0; i < ways.size(); ++i) {
      const auto [low, median, high] = Timing::of(samples[i]);
      line += fmt::format("  {} {:<26}", ways[i].name,
                          fmt::format("{:.1f} ({:.1f} to {:.1f})", median, low, high));
      timings.push_back(is_simulated_ ? Timing() : Timing{low, median, high});
    }
    fmt::print(stderr, "{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
    return timings;
  }

  // How many of the sizes should take the first way, if that is not the default's number.
  Result<std::optional<std::size_t>> find_crossover(const std::array<Way, 2>& ways,
                                                    std::span<const std::size_t> sizes,
                                                    std::size_t default_count) const {
    std::vector<RoutePair> pairs;
    for (const std::size_t size : sizes) {
      const auto timings = BATON_TRY(compare(ways, size));
      pairs.push_back({timings[0], timings[1]});
    }
    const std::size_t count = choose_crossover(pairs, default_count);
    return count == default_count ? std::nullopt : std::optional(count);
  }

  Result<> tune_kernel_copies() {
    fmt::print(stderr, "\nBy the copy kernel, or by an engine:\n");
    const auto staged_with_limit = [](std::uint64_t limit) {
      return [=](Thresholds& to) {
        to.kernel_copy_bytes = limit;
        to.direct_copy_bytes = beyond_any_copy;
      };
    };
    const auto sizes = sizes_between(KiB, 4 * MiB);
    if (const auto count = BATON_TRY(find_crossover(
            {way_with("kernel", staged_with_limit(beyond_any_copy)),
             way_with("engine", staged_with_limit(0))},
            sizes, std::ranges::upper_bound(sizes, best_.kernel_copy_bytes) - sizes.begin())))
      best_.kernel_copy_bytes = *count == 0 ? 0 : sizes[*count - 1];
    add_export("BATON_KERNEL_COPY_SIZE", size_setting(best_.kernel_copy_bytes));
    return {};
  }

  Result<> tune_staging() {
    fmt::print(stderr, "\nThrough staging of each size:\n");
    std::vector<Way> ways;
    for (const std::uint64_t bytes : {best_.staging_bytes, 2 * MiB, 4 * MiB, 8 * MiB})
      ways.push_back(way_with(size_setting(bytes), [=](Thresholds& to) {
        to.staging_bytes = bytes;
        to.direct_copy_bytes = beyond_any_copy;
      }));
    const auto timings = BATON_TRY(compare(ways, largest_trip() / 2));
    best_.staging_bytes = ways[choose_fastest(timings, 0)].thresholds.staging_bytes;
    add_export("BATON_STAGING_SIZE", size_setting(best_.staging_bytes));
    return {};
  }

  Result<> tune_direct_copies() {
    fmt::print(stderr, "\nThrough staging, or directly from the program's memory:\n");
    const auto sizes = sizes_between(64 * KiB, 64 * MiB);
    if (const auto count = BATON_TRY(find_crossover(
            {way_with("staged", [](Thresholds& to) { to.direct_copy_bytes = beyond_any_copy; }),
             way_with("direct", [](Thresholds& to) { to.direct_copy_bytes = 0; })},
            sizes, std::ranges::lower_bound(sizes, best_.direct_copy_bytes) - sizes.begin())))
      best_.direct_copy_bytes = *count == sizes.size() ? beyond_any_copy : sizes[*count];
    add_export("BATON_DIRECT_COPY_SIZE", size_setting(best_.direct_copy_bytes));
    return {};
  }

  // For a setting that takes effect when the device is opened. The first value is the default.
  Result<> tune_policy(const char* setting, std::array<const char*, 2> values, GpuPolicy other) {
    fmt::print(stderr, "\nWith each value of {}:\n", setting);
    const auto trip = RoundTrip::open(plugin_, other, smallest_trip);
    if (!trip) {
      report("there is no choice: " + trip.error().message);
      return {};
    }
    static_cast<void>((*trip)->load_kernel());  // A failure has been reported for the first.
    const std::array ways = {Way{values[0], best_, trip_.get()},
                             Way{values[1], best_, trip->get()}};
    add_export(setting, values[choose_fastest(BATON_TRY(compare(ways, smallest_trip)), 0)]);
    return {};
  }

  void add_export(std::string_view name, std::string_view value) {
    exports_ += fmt::format("export {}={}\n", name, value);
  }

  const std::string plugin_;
  const bool is_simulated_;
  std::unique_ptr<RoundTrip> trip_;
  Thresholds best_;
  std::string exports_;
};

}  // namespace

Result<int> tune_settings(const TuneOptions& options) {
  const Variables variables = BATON_TRY(variables_for_devices(options.launch));
  const std::string plugins = value_of(variables, "LIBOMPTARGET_PLUGIN");
  const auto backends = BATON_TRY(load_backends(plugins.empty() ? "amdgpu,cuda" : plugins));
  if (options.launch.simulate) BATON_TRY(load_simulators());
  std::string reasons;
  for (const auto& backend : backends) {
    if (const auto devices = usable_devices(*backend, {}); !devices) {
      reasons += fmt::format("; {}: {}", backend->name(), devices.error().message);
      continue;
    }
    if (backend->discover()->front().runs_in_submit) {
      report(fmt::format("{} has nothing to tune: it neither stages nor waits", backend->name()));
    } else {
      // Printed at the end, so that a failure leaves a shell nothing to take.
      fmt::print("{}", BATON_TRY(Tuner(backend->name()).run()));
    }
    return exit_status::success;
  }
  return fail("there is no GPU to tune{}", reasons);
}

}  // namespace baton::tools
