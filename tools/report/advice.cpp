#include "tools/report/advice.h"

#include <array>
#include <set>

#include "common/base/report.h"
#include "common/base/thresholds.h"
#include "tools/report/wording.h"

namespace baton::tools {
namespace {

using Row = Summary::Row;
using Item = Trace::Item;

constexpr std::uint64_t min_repeats = 8;  // On each device of each process, on average.
constexpr std::uint64_t min_small_copy_repeats = 100;
constexpr std::uint64_t min_array_bytes = 1 * KiB;  // Less rides along with a launch for nothing.
constexpr double max_small_copy_bytes = 4 * KiB;
constexpr double min_waits_per_call = 1.5;
constexpr std::size_t max_names = 3;

// Guesses, for what a trace does not measure.
constexpr double staged_bytes_per_nanosecond = 10;
constexpr double link_bytes_per_nanosecond = 20;
constexpr double nanoseconds_of_a_wait = 10'000;

struct Finding {
  std::string sentence;
  double saving = 0;  // In nanoseconds.
};

double real(std::uint64_t number) { return static_cast<double>(number); }

std::string about_bytes(double bytes) {
  return format_bytes(static_cast<std::uint64_t>(std::min(bytes, 1e18)));
}

// The host's time for copying so many bytes into or out of staging.
double staging_time(const Totals& totals, double bytes) {
  return std::min(bytes / staged_bytes_per_nanosecond,
                  real(totals.device_events > 0 ? totals.overhead : totals.nanoseconds));
}

// What so many of the bytes that a site copied cost it, on the device and on the host.
double copying_time(const Totals& totals, double bytes) {
  const double on_device = totals.device_events > 0 ? real(totals.copy_time)
                                                    : totals.bytes() / link_bytes_per_nanosecond;
  const double all = std::min(on_device + staging_time(totals, real(totals.bytes_staged)),
                              real(totals.nanoseconds));
  return all * std::min(bytes / std::max(totals.bytes(), 1.0), 1.0);
}

// What all of a site's calls copy of this item. Its size is that of the first call, and the others'
// are only within a factor of two, so it is scaled by what the site's items add up to.
double copied_bytes(const Trace::Site& site, const Item& item) {
  const auto as_listed = [&](const Item& each) {
    return real(site.totals.calls) * real(each.size) * (each.is_uploaded + each.is_downloaded);
  };
  double all = 0;
  for (const Item& each : site.items) all += as_listed(each);
  return all == 0 ? 0 : as_listed(item) * std::clamp(site.totals.bytes() / all, 0.5, 2.0);
}

struct RepeatedArrays {
  std::string subject;      // "`a[0:n]` (4 MiB) and `b[0:n]` (2 MiB) are".
  std::uint64_t times = 0;  // The least of their counts; 0 if there is no such array.
  double saving = 0;
  bool is_plural = false;
};

// The arrays on which a line often wastes time. `waste` gives that time for one item of a site, or
// nothing if the rule does not hold for it.
template <class Waste>
RepeatedArrays find_repeated_arrays(const Row& row, Waste waste) {
  struct Array {
    std::uint64_t largest_size = 0;
    std::uint64_t times = 0;
    double saving = 0;
  };
  std::map<std::string_view, Array> by_name;
  for (const auto& [site, vendor] : row.sites) {
    std::set<std::string_view> counted;  // Items that share a name, as a mapper's do, count once.
    for (const Item& item : site->items) {
      const std::optional<double> time = waste(*site, item);
      if (!time || item.size < min_array_bytes) continue;
      Array& array = by_name[item.name];
      array.largest_size = std::max(array.largest_size, item.size);
      array.times += counted.insert(item.name).second ? site->totals.calls : 0;
      array.saving += *time;
    }
  }

  RepeatedArrays found = {.times = UINT64_MAX};
  std::multimap<std::uint64_t, std::string, std::greater<>> by_size;
  for (const auto& [name, array] : by_name) {
    if (array.times < min_repeats * row.devices) continue;
    found.times = std::min(found.times, array.times);
    found.saving += array.saving;
    by_size.emplace(array.largest_size, name.empty() ? "an array" : '`' + printable(name) + '`');
  }
  if (by_size.empty()) return {};

  std::vector<std::string> names;
  for (const auto& [size, name] : by_size)
    names.push_back(fmt::format("{} ({})", name, format_bytes(size)));
  if (names.size() > max_names + 1) {
    names[max_names] = fmt::format("{} more", names.size() - max_names);
    names.resize(max_names + 1);
  }
  for (std::size_t i = 0; i < names.size(); ++i)
    found.subject += (i == 0 ? "" : i + 1 == names.size() ? " and " : ", ") + names[i];
  found.is_plural = names.size() > 1;
  found.subject += found.is_plural ? " are" : " is";
  return found;
}

// What rules need to know of the other lines.
struct Surroundings {
  explicit Surroundings(std::span<const Row> rows) {
    for (const Row& row : rows) {
      if (row.place.kind == "target")
        most_region_calls = std::max(most_region_calls, row.totals.calls);
      if (row.place.kind != "exit data" || row.place.file.empty()) continue;
      for (const auto& [site, vendor] : row.sites)
        for (const Item& item : site->items) {
          if (!item.is_downloaded) continue;
          Downloads& sum = downloads_at_exit[{site->place.file, site->place.function, item.name}];
          sum.times += site->totals.calls;
          sum.time += copying_time(site->totals, copied_bytes(*site, item));
        }
    }
  }

  struct Downloads {
    std::uint64_t times = 0;
    double time = 0;
  };

  std::uint64_t most_region_calls = 0;
  std::map<std::array<std::string_view, 3>, Downloads> downloads_at_exit;  // File, function, name.
};

// A trace has no addresses, so a loop over different data looks the same; the advice says "if".
Finding map_once(const Row& row, const Surroundings& surroundings) {
  const auto waste = [&](const Trace::Site& site, const Item& item) -> std::optional<double> {
    if (!item.is_new) return std::nullopt;
    const double own = copying_time(site.totals, copied_bytes(site, item));
    const auto exit =
        surroundings.downloads_at_exit.find({site.place.file, site.place.function, item.name});
    if (site.place.kind == "enter data" && exit != surroundings.downloads_at_exit.end() &&
        exit->second.times >= min_repeats)
      return own +
             exit->second.time * std::min(real(site.totals.calls) / real(exit->second.times), 1.0);
    return item.is_uploaded || item.is_downloaded ? std::optional(own) : std::nullopt;
  };
  const RepeatedArrays arrays = find_repeated_arrays(row, waste);
  if (arrays.times == 0) return {};
  const std::string remedy =
      row.place.kind == "target"
          ? fmt::format("keep {} resident with `target enter data` outside the loop",
                        arrays.is_plural ? "them" : "it")
          : "move this directive and the end of its mapping out of the loop";
  return {fmt::format("{} mapped and copied afresh {} times: if that is the same data each time, "
                      "{}, and copy only what changes.",
                      arrays.subject, format_count(arrays.times), remedy),
          arrays.saving * (1 - real(row.devices) / real(arrays.times))};
}

Finding name_the_direction(const Row& row) {
  const auto waste = [](const Trace::Site& site, const Item& item) -> std::optional<double> {
    if (!item.is_implicit || !item.is_uploaded || !item.is_downloaded) return std::nullopt;
    return copying_time(site.totals, copied_bytes(site, item) / 2);
  };
  const RepeatedArrays arrays = find_repeated_arrays(row, waste);
  if (arrays.times == 0) return {};
  return {fmt::format("{} in no map clause, and so copied both ways {} times: if one way will do, "
                      "say `map(to: ...)` or `map(from: ...)`.",
                      arrays.subject, format_count(arrays.times)),
          arrays.saving};
}

// The bytes that a site copied in pieces of at least this size.
double bytes_in_pieces_from(const Trace::Site& site, std::uint64_t size) {
  const Totals& totals = site.totals;
  // A copy that goes both ways is between devices, and uses no memory of the program's.
  if (site.place.kind == "omp_target_memcpy" || site.place.kind == "omp_target_memcpy_async")
    return (totals.bytes_to == 0 || totals.bytes_from == 0) &&
                   totals.bytes() >= real(size) * real(totals.calls)
               ? totals.bytes()
               : 0;
  double bytes = 0;
  for (const Item& item : site.items)
    if (item.size >= size) bytes += copied_bytes(site, item);
  return std::min(bytes, totals.bytes());
}

// Small pieces are staged even from pinned memory, and on AMD large ones are locked for the copy,
// so neither staging nor waits prove by themselves that pinning would help.
Finding pin_host_memory(const Row& row) {
  const Thresholds sizes;
  double staged = 0, spare_waits = 0, saving = 0;
  std::uint64_t calls = 0;
  for (const auto& [site, vendor] : row.sites) {
    const Totals& totals = site->totals;
    const double small = totals.bytes() - bytes_in_pieces_from(*site, sizes.pinned_probe_bytes);
    const double avoidable = std::min(real(totals.bytes_staged), totals.bytes()) - small;
    const bool stages = avoidable >= 2 * real(sizes.pinned_probe_bytes) * real(totals.calls);
    // An old trace names no vendor, and AMD's engine may cost a region one more wait for downloads.
    const bool may_be_amd =
        vendor == "amd" || (vendor.empty() && site->place.kind == "target" &&
                            totals.bytes_from > 0 && totals.waits / 2 <= totals.calls);
    const double left_to_driver =
        stages || may_be_amd ? 0 : bytes_in_pieces_from(*site, sizes.direct_copy_bytes);
    const bool waits_more =
        real(totals.waits) >= min_waits_per_call * real(totals.calls) &&
        (left_to_driver > 0 ||
         (stages && avoidable > real(sizes.staging_bytes) * real(totals.calls)));
    if (totals.calls == 0 || (!stages && !waits_more)) continue;
    calls += totals.calls;
    if (stages) staged += avoidable;
    if (waits_more) spare_waits += real(totals.waits - totals.calls);
    // A driver stages pageable memory inside the copy, which halves the copy's speed.
    saving += stages ? staging_time(totals, avoidable) : copying_time(totals, left_to_driver) / 2;
  }
  if (calls < min_repeats * row.devices) return {};
  const std::string which = calls == row.totals.calls
                                ? "Each call"
                                : fmt::format("Each of {} calls", format_count(calls));
  constexpr const char* remedy =
      "allocate the host arrays with `omp_alloc(size, llvm_omp_target_host_mem_alloc)`";
  if (spare_waits >= (min_waits_per_call - 1) * real(calls))
    return {fmt::format("{} waits for the device {:.1f} times, where once would do for pinned "
                        "memory: {}.",
                        which, 1 + spare_waits / real(calls), remedy),
            saving};
  return {fmt::format("{} copies {} through a staging buffer: to spare the host that, {}.", which,
                      about_bytes(staged / real(calls)), remedy),
          saving};
}

Finding merge_small_copies(const Row& row, const Surroundings& surroundings) {
  const Totals& totals = row.totals;
  const bool is_update = row.place.kind == "update";
  const double bytes = totals.bytes() / std::max(real(totals.calls), 1.0);
  if ((!is_update && row.place.kind != "omp_target_memcpy") || bytes > max_small_copy_bytes ||
      std::min(totals.waits, totals.calls) < min_small_copy_repeats * row.devices)
    return {};
  // Only a region that runs about as often can carry the data, and only if it is mapped.
  const bool has_carrier = is_update && surroundings.most_region_calls >= totals.calls / 2;
  return {fmt::format("It waits {} times for only {} each: {}.", format_count(totals.waits),
                      about_bytes(bytes),
                      has_carrier ? "let the neighbouring region carry the data with "
                                    "`map(always, ...)`, which needs no wait of its own"
                                  : "gather the pieces into fewer, larger copies"),
          real(totals.nanoseconds)};
}

// Finds the reasons of runtime/clauses/lateness.h by a phrase of each.
std::optional<std::string_view> remedy_for_lateness(std::string_view reason) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> remedies = {{
      {"keep it resident", " with `target enter data`"},
      {"an earlier download", ": leave the data on the device, or download into another buffer"},
      {"mapping or unmapping", ": map shared data before the chains start"},
      {"the host must attend to",
       ": allocate those arrays with `omp_alloc(size, llvm_omp_target_host_mem_alloc)`"},
      {"clang 16 and 17", ": build with a newer clang"},
  }};
  for (const auto& [phrase, remedy] : remedies)
    if (reason.find(phrase) != std::string_view::npos) return remedy;
  return std::nullopt;
}

// A late link leaves the device idle until it starts.
std::vector<Finding> late_links(const Row& row, bool with_remedy) {
  std::map<std::string_view, Totals> by_reason;
  for (const auto& [site, vendor] : row.sites)
    if (site->link == "late") by_reason[site->reason] += site->totals;
  std::vector<Finding> findings;
  for (const auto& [reason, totals] : by_reason) {
    const auto remedy = remedy_for_lateness(reason);
    if (remedy.has_value() != with_remedy || totals.calls == 0) continue;
    findings.push_back(
        {fmt::format("{} of {} went late, because {}{}.", format_count(totals.calls),
                     format_count(row.totals.calls), printable(reason), remedy.value_or("")),
         totals.device_events > 0 ? real(totals.idle_before)
                                  : real(totals.calls) * nanoseconds_of_a_wait});
  }
  return findings;
}

}  // namespace

std::vector<Summary::Advice> advise(std::span<const Row> rows) {
  const Surroundings surroundings(rows);
  std::multimap<double, Summary::Advice, std::greater<>> by_saving;
  for (std::uint32_t index = 0; index < rows.size(); ++index) {
    const Row& row = rows[index];
    std::vector<Finding> findings = late_links(row, true);
    findings.insert(findings.end(), {map_once(row, surroundings), name_the_direction(row),
                                     pin_host_memory(row), merge_small_copies(row, surroundings)});
    for (Finding& finding : findings)
      if (!finding.sentence.empty())
        by_saving.insert({finding.saving,
                          {index, std::move(finding.sentence),
                           static_cast<std::uint64_t>(std::clamp(finding.saving, 0.0, 1e18))}});
  }
  std::vector<Summary::Advice> advice;
  for (auto& [saving, each] : by_saving) advice.push_back(std::move(each));
  return advice;
}

std::vector<std::string> explain_unavoidable_lateness(const Row& row) {
  std::vector<std::string> sentences;
  for (Finding& finding : late_links(row, false)) sentences.push_back(std::move(finding.sentence));
  return sentences;
}

}  // namespace baton::tools
