#include "common/base/setting_values.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "common/base/report.h"

namespace baton {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

struct Quantity {
  long double amount;
  std::string unit;
};

// Digits with an optional fraction, then a word.
std::optional<Quantity> parse_quantity(std::string_view text) {
  text = trim(text);
  double amount = 0;
  const auto [unit, error] =
      std::from_chars(text.begin(), text.end(), amount, std::chars_format::fixed);
  if (error != std::errc() || text.starts_with('-')) return std::nullopt;
  return Quantity{amount, to_lower(trim({unit, text.end()}))};
}

std::optional<std::uint64_t> bytes_per(std::string_view unit) {
  if (is_one_of(unit, {"", "b", "bytes"})) return 1;
  const auto power = std::string_view("kmgt").find(unit.front());
  if (power == std::string_view::npos || !is_one_of(unit.substr(1), {"", "b", "ib", "i"}))
    return std::nullopt;
  return std::uint64_t{1} << (10 * (power + 1));
}

std::optional<std::uint64_t> seconds_per(std::string_view unit) {
  if (is_one_of(unit, {"", "s", "sec", "second", "seconds"})) return 1;
  if (is_one_of(unit, {"m", "min", "minute", "minutes"})) return 60;
  if (is_one_of(unit, {"h", "hour", "hours"})) return 3600;
  return std::nullopt;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const auto first = text.find_first_not_of(spaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  return lower;
}

Result<bool> parse_switch(std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (is_one_of(word, {"1", "on", "true", "yes"})) return true;
  if (is_one_of(word, {"0", "off", "false", "no"})) return false;
  return fail("use on, true, yes or 1, or else off, false, no or 0");
}

Result<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::string word = to_lower(trim(text));
  const bool is_hex = word.starts_with("0x");
  const char* digits = word.data() + (is_hex ? 2 : word.starts_with('+') ? 1 : 0);
  const char* end = word.data() + word.size();
  std::int64_t value = 0;
  const auto [stop, error] = std::from_chars(digits, end, value, is_hex ? 16 : 10);
  if (error != std::errc() || stop != end || value < least || value > most)
    return fail("use a whole number from {} to {}", least, most);
  return value;
}

Result<std::uint64_t> parse_size(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const auto quantity = parse_quantity(text);
  if (const auto scale = quantity ? bytes_per(quantity->unit) : std::nullopt) {
    const long double bytes = quantity->amount * *scale;
    if (bytes >= least && bytes <= most) return static_cast<std::uint64_t>(bytes);
  }
  return fail("use a size from {} to {}, such as 65536, 64K or 1.5 MiB", format_bytes(least),
              format_bytes(most));
}

Result<std::uint64_t> parse_seconds(std::string_view text) {
  constexpr std::uint64_t a_year = 365 * 24 * 3600;
  const auto quantity = parse_quantity(text);
  if (const auto scale = quantity ? seconds_per(quantity->unit) : std::nullopt) {
    const long double seconds = quantity->amount * *scale;
    if (seconds == 0 || (seconds >= 1 && seconds <= a_year))
      return static_cast<std::uint64_t>(seconds);
  }
  return fail("use a time from a second to a year, such as 30, 30s, 5 min or 2h, or 0 for none");
}

Result<std::size_t> parse_choice(std::string_view text,
                                 std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, to_lower(trim(text)));
  if (found != choices.end()) return found - choices.begin();
  std::string list;
  for (const auto choice : choices) list.append(list.empty() ? "" : ", ").append(choice);
  return fail("use one of {}", list);
}

}  // namespace baton
