// One process's trace, added up as it is read; docs/trace.md gives the format. Times are in
// nanoseconds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "baton/result.h"

namespace baton::tools {

// Sums stop at their largest value.
struct Totals {
  std::uint64_t calls = 0;
  std::uint64_t nanoseconds = 0;
  std::uint64_t waits = 0;
  std::uint64_t bytes_to = 0;
  std::uint64_t bytes_from = 0;
  std::uint64_t bytes_staged = 0;
  std::uint64_t allocations = 0;

  // These need device events.
  std::uint64_t device_events = 0;
  std::uint64_t kernels = 0;
  std::uint64_t kernel_time = 0;
  std::uint64_t copy_time = 0;
  std::uint64_t bytes_timed = 0;  // What the device moved in `copy_time`.
  std::uint64_t overhead = 0;     // The time inside the calls in which their device ran nothing.
  std::uint64_t idle_before = 0;  // The gaps on the device that these calls ended.
  std::uint64_t untimed = 0;      // Device events that are missing.

  void operator+=(const Totals& more);
  double bytes() const { return static_cast<double>(bytes_to) + static_cast<double>(bytes_from); }
};

// The least and the most of some numbers. It starts empty.
struct Range {
  std::uint64_t least = UINT64_MAX;
  std::uint64_t most = 0;

  bool empty() const { return least > most; }
  void add(std::uint64_t number) { *this += {number, number}; }
  void operator+=(const Range& more) {
    *this = {std::min(least, more.least), std::max(most, more.most)};
  }
};

struct LaunchShapes {
  Range teams;
  Range threads;
  Range dynamic_shared;

  void operator+=(const LaunchShapes& more);
};

// Empty or 0 where the program did not record it.
struct Place {
  std::string kind;
  std::string file;
  std::string function;
  std::uint64_t line = 0;
  std::string address;

  auto operator<=>(const Place&) const = default;
};

// What a kernel needs of a GPU, as far as the plugin knows.
struct KernelFacts {
  std::string name;
  std::optional<std::uint64_t> registers;
  std::optional<std::uint64_t> scalar_registers;
  std::optional<std::uint64_t> scratch;
  std::optional<std::uint64_t> shared;

  auto operator<=>(const KernelFacts&) const = default;
};

struct Trace {
  struct Item {
    std::string name;
    std::uint64_t size = 0;
    bool is_new = false;
    bool is_uploaded = false;
    bool is_downloaded = false;
    bool is_implicit = false;

    auto operator<=>(const Item&) const = default;
  };

  struct SiteFacts {
    Place place;
    std::int32_t device = -1;
    std::vector<Item> items;
    std::string link;    // "ahead", "late", or empty if it was no link of a chain.
    std::string reason;  // Why it was late.
    KernelFacts kernel;

    auto operator<=>(const SiteFacts&) const = default;
  };

  // Events of one construct or call that treated the same items alike.
  struct Site : SiteFacts {
    Totals totals;
    LaunchShapes shapes;
  };

  // A row of the timeline. They sort in the order in which it shows them.
  struct Lane {
    enum class Kind : std::uint8_t { thread, queue, chain_queue, background };

    Kind kind = Kind::thread;
    std::int32_t device = -1;
    std::int32_t number = 0;

    auto operator<=>(const Lane&) const = default;
  };

  enum class Phase : std::uint8_t { call, upload, kernel, download };

  struct Event {
    std::int64_t start = 0;  // Since start_unix_us.
    std::int64_t duration = 0;
    std::uint32_t site = 0;  // An index, as is the lane.
    std::uint32_t lane = 0;
    std::uint32_t call = 0;  // Shared by a call and its device events; 0 if it has none.
    Phase phase = Phase::call;
    bool is_last_of_call = false;
  };

  // The times when a device ran nothing between the work of two calls.
  struct Gaps {
    std::uint64_t count = 0;
    std::uint64_t total = 0;
    std::uint64_t longest = 0;
    std::int64_t start_of_longest = 0;
    std::uint32_t site_that_ended_longest = 0;

    void operator+=(const Gaps& more);
  };

  // The four times do not overlap, and reach from the device's first call to the end of its last.
  struct Device {
    std::string name;
    std::string vendor;
    bool is_simulated = false;
    bool is_timed = false;  // Without device events, what follows is empty.
    std::uint64_t in_kernels = 0;
    std::uint64_t only_copying = 0;
    std::uint64_t idle_in_calls = 0;
    std::uint64_t idle_between_calls = 0;
    std::map<std::uint32_t, Gaps> gaps_after_site;

    std::uint64_t idle() const { return idle_in_calls + idle_between_calls; }
    std::uint64_t whole() const { return in_kernels + only_copying + idle(); }
  };

  std::string program;
  std::string host;
  std::int64_t process = 0;
  std::optional<std::int64_t> rank;
  std::int64_t start_unix_us = 0;
  std::vector<Site> sites;
  std::vector<Lane> lanes;
  std::map<std::int32_t, Device> devices;
  std::size_t thread_count = 0;
  std::uint64_t event_count = 0;
  std::uint64_t unknown_events = 0;   // Of another `cat`; nothing else counts them.
  std::vector<Event> longest_events;  // In no order.
  bool is_cut_short = false;          // Then it covers every event that was whole.
};

// Puts the next bytes into the room, and returns how many; 0 at the end.
using ByteSource = std::function<Result<std::size_t>(std::span<char> room)>;

// Takes any bytes. Memory grows with the sites and with `kept_events`, not with the events; many of
// those go through a temporary file. The error completes a sentence that starts with the file's
// name. All strings in the result are UTF-8, but may hold control characters.
Result<Trace> read_trace(const ByteSource& source, std::size_t kept_events);
Result<Trace> parse_trace(std::string_view bytes, std::size_t kept_events);

}  // namespace baton::tools
