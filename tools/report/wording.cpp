#include "tools/report/wording.h"

#include <fmt/core.h>

#include <array>

namespace baton::tools {
namespace {

struct Control {
  unsigned code = 0;
  std::size_t length = 0;  // In UTF-8; 0 if the text starts with no control character.
};

Control leading_control(std::string_view text) {
  const auto byte = [&](std::size_t index) -> unsigned {
    return index < text.size() ? static_cast<unsigned char>(text[index]) : 0;
  };
  if (byte(0) < 0x20 || byte(0) == 0x7f) return {byte(0), 1};
  if (byte(0) == 0xc2 && byte(1) >= 0x80 && byte(1) < 0xa0) return {byte(1), 2};
  if (byte(0) != 0xe2) return {};
  const unsigned code = 0x2000 | (byte(1) & 0x3f) << 6 | (byte(2) & 0x3f);
  const bool steers = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return steers ? Control{code, 3} : Control{};
}

// Each unit is a thousand times the one before.
std::string with_three_digits(double value, const std::array<const char*, 4>& units) {
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); value /= 1000) ++unit;
  const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

}  // namespace

std::string format_count(std::uint64_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", format_count(count / 1000), count % 1000);
}

std::string count_of(std::uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", format_count(count), count == 1 ? one : many);
}

std::string format_time(std::uint64_t nanoseconds) {
  return with_three_digits(static_cast<double>(nanoseconds), {"ns", "us", "ms", "s"});
}

std::string format_bandwidth(double bytes_per_second) {
  return with_three_digits(bytes_per_second, {"B/s", "kB/s", "MB/s", "GB/s"});
}

std::string format_share(std::uint64_t part, std::uint64_t whole) {
  if (part == 0) return "0%";
  if (part >= whole) return "100%";
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return percent < 0.5 ? "<1%" : percent >= 99.5 ? ">99%" : fmt::format("{:.0f}%", percent);
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Control control = leading_control(text);
    if (control.length > 0) {
      shown += fmt::format("\\u{:04x}", control.code);
    } else {
      shown += text[0];
    }
    text.remove_prefix(std::max<std::size_t>(control.length, 1));
  }
  return shown;
}

}  // namespace baton::tools
