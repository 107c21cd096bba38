// One process's trace, as LIBOMPTARGET_PROFILE wrote it; docs/profiling.md gives the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "baton/result.h"

namespace baton::tools {

inline constexpr std::uint64_t max_trace_bytes = std::uint64_t{4} << 30;

// Sums stop at their largest value.
struct Totals {
  std::uint64_t calls = 0;
  std::uint64_t nanoseconds = 0;
  std::uint64_t waits = 0;
  std::uint64_t bytes_to = 0;
  std::uint64_t bytes_from = 0;
  std::uint64_t bytes_staged = 0;
  std::uint64_t allocations = 0;

  void operator+=(const Totals& more);
  double bytes() const { return static_cast<double>(bytes_to) + static_cast<double>(bytes_from); }
};

// Empty or 0 where the program did not record it.
struct Place {
  std::string kind;
  std::string file;
  std::string function;
  std::uint64_t line = 0;
  std::string address;
};

struct Trace {
  struct Item {
    std::string name;
    std::uint64_t size = 0;
    bool is_new = false;
    bool is_uploaded = false;
    bool is_downloaded = false;
    bool is_implicit = false;
  };

  // Events of one construct or call that treated the same items alike.
  struct Site {
    Place place;
    std::int32_t device = -1;
    std::vector<Item> items;
    std::string link;    // "ahead", "late", or empty if it was no link of a chain.
    std::string reason;  // Why it was late.
    Totals totals;
  };

  struct Event {
    std::int64_t start;  // Nanoseconds since start_unix_us.
    std::int64_t duration;
    std::uint32_t site;  // An index.
    std::int32_t thread;
    std::int32_t queue;  // -1 for none.
    bool ran_in_background;
  };

  std::string program;
  std::string host;
  std::int64_t process = 0;
  std::optional<std::int64_t> rank;
  std::int64_t start_unix_us = 0;
  std::vector<Site> sites;
  std::vector<Event> events;
  bool is_cut_short = false;  // Then it holds every event that was whole.
};

// Takes any bytes. The error completes a sentence that starts with the file's name. All strings in
// the result are UTF-8, but may hold control characters.
Result<Trace> parse_trace(std::string_view bytes);

}  // namespace baton::tools
