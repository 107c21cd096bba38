// Takes numbers, texts and flags from the members of a trace's JSON objects, checking each.
#pragma once

#include <simdjson.h>

#include <cmath>
#include <optional>

namespace baton::tools {

using JsonValue = simdjson::dom::element;
using JsonObject = simdjson::dom::object;

struct Member {
  std::string_view key;
  JsonValue value;
};

// Gives the values of members, and remembers the first that was not what its key promises.
class MemberValues {
 public:
  std::string_view bad_key;

  std::int64_t integer(const Member& member, std::int64_t least = 0,
                       std::int64_t most = max_count) {
    const double value = number(member);
    if (value >= static_cast<double>(least) && value <= static_cast<double>(most) &&
        value == static_cast<double>(static_cast<std::int64_t>(value)))
      return static_cast<std::int64_t>(value);
    reject(member);
    return 0;
  }

  std::int32_t small_integer(const Member& member, std::int64_t least = 0) {
    return static_cast<std::int32_t>(integer(member, least, INT32_MAX));
  }

  std::int64_t nanoseconds(const Member& member) {
    const double value = number(member);
    if (value >= 0 && value <= max_microseconds) return std::llround(value * 1000);
    reject(member);
    return 0;
  }

  std::string_view text(const Member& member) { return as<std::string_view>(member).value_or(""); }
  bool truth(const Member& member) { return as<bool>(member).value_or(false); }

  template <class Visitor>
  void for_members_of(const Member& member, Visitor visit) {
    if (const auto object = as<JsonObject>(member))
      for (const auto [key, value] : *object) visit(Member{key, value});
  }

  template <class T>
  std::optional<T> as(const Member& member) {
    T value = {};
    if (member.value.get(value) == simdjson::SUCCESS) return value;
    reject(member);
    return std::nullopt;
  }

 private:
  static constexpr std::int64_t max_count = std::int64_t{1} << 53;
  static constexpr double max_microseconds = 1e15;  // Thirty years: sums of two fit in nanoseconds.

  double number(const Member& member) { return as<double>(member).value_or(0); }

  void reject(const Member& member) {
    if (bad_key.empty()) bad_key = member.key;
  }
};

}  // namespace baton::tools
