#include "sim/core/counters.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <tuple>

#include "sim/core/process.h"
#include "sim/core/report.h"
#include "sim/core/settings.h"

namespace baton::sim {
namespace {

#define BATON_SIM_KEY(name) #name,
constexpr std::string_view kKeys[] = {BATON_SIM_COUNTERS(BATON_SIM_KEY)};
#undef BATON_SIM_KEY
constexpr std::string_view kCallPrefix = "calls_";

std::atomic<uint64_t> totals[std::size(kKeys)];
std::atomic<uint32_t> used_device_bits;
std::atomic<bool> stats_open;
std::atomic<bool> stats_written;

std::atomic<uint64_t>& total(Counter counter) { return totals[static_cast<size_t>(counter)]; }

struct CallTotals {
  std::mutex mutex;
  std::map<std::string_view, uint64_t> by_function;
};

CallTotals& call_totals() {
  static CallTotals& instance = *new CallTotals;
  return instance;
}

std::string stats_json() {
  std::string json;
  for (size_t index = 0; index < std::size(kKeys); ++index) {
    json +=
        fmt::format("{}\n  \"{}\": {}", index == 0 ? '{' : ',', kKeys[index], totals[index].load());
  }
  const std::lock_guard lock(call_totals().mutex);
  for (const auto& [function, calls] : call_totals().by_function) {
    json += fmt::format(",\n  \"{}{}\": {}", kCallPrefix, function, calls);
  }
  return json + "\n}\n";
}

// A program may start two simulated drivers to look for devices. The idle one must not replace
// the totals of the one that did the work.
bool yields_to_other_driver() {
  struct stat status{};
  return used_device_bits == 0 && !stats_written &&
         stat(settings().stats_path.c_str(), &status) == 0 && status.st_size > 0;
}

// The file is not emptied first, since the process may end while another thread is in here.
void replace_stats_file(const std::string& text) {
  const int file = open(settings().stats_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) reject_setting("BATON_SIM_STATS", "the path of a file that can be written");
  const ssize_t written = write(file, text.data(), text.size());
  std::ignore = ftruncate(file, written);  // A pipe or a terminal has no length.
  close(file);
}

}  // namespace

uint64_t count(Counter counter, uint64_t amount) {
  return total(counter).fetch_add(amount, std::memory_order_relaxed) + amount;
}

void raise_peak(Counter counter, uint64_t value) {
  uint64_t peak = total(counter).load();
  while (peak < value && !total(counter).compare_exchange_weak(peak, value)) {
  }
}

void count_call(const char* function) {
  count(Counter::driver_calls);
  const std::lock_guard lock(call_totals().mutex);
  ++call_totals().by_function[function];
}

void note_device_used(int device) {
  const uint32_t bit = uint32_t{1} << device;
  if ((used_device_bits.fetch_or(bit) & bit) == 0) count(Counter::devices_used);
}

void open_stats() {
  if (settings().stats_path.empty()) return;
  replace_stats_file("");
  stats_open = true;
}

void write_stats() {
  if (!stats_open || in_forked_child()) return;
  static std::mutex file_mutex;
  const std::lock_guard lock(file_mutex);
  if (yields_to_other_driver()) return;
  replace_stats_file(stats_json());
  stats_written = true;
}

}  // namespace baton::sim

uint64_t baton_sim_counter(const char* key) {
  using namespace baton::sim;
  const std::string_view wanted = key;
  for (size_t index = 0; index < std::size(kKeys); ++index) {
    if (kKeys[index] == wanted) return totals[index];
  }
  if (!wanted.starts_with(kCallPrefix)) stop(fmt::format("there is no counter named {}", wanted));
  const std::lock_guard lock(call_totals().mutex);
  const auto found = call_totals().by_function.find(wanted.substr(kCallPrefix.size()));
  return found == call_totals().by_function.end() ? 0 : found->second;
}
