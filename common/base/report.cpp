#include "common/base/report.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "common/base/no_cancellation.h"

namespace baton {
namespace {

std::atomic<void (*)()> last_act = nullptr;

}  // namespace

void set_last_act(void (*act)()) { last_act = act; }

void run_last_act() {
  if (auto* act = last_act.load()) act();
}

void report(std::string_view text) {
  const NoCancellation guard;
  const std::string line = fmt::format("baton: {}\n", text);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void report_fatal(std::string_view text) {
  const NoCancellation guard;
  report(fmt::format("error: {}", text));
  run_last_act();
  // Another thread may sit inside printf for good, so never wait for the stream.
  for (std::FILE* stream : {stderr, stdout})
    if (ftrylockfile(stream) == 0) std::fflush(stream);
  _exit(EXIT_FAILURE);
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; value /= 1024) ++unit;
  return fmt::format("{:.4g} {}", value, units[unit]);
}

}  // namespace baton
