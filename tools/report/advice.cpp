#include "tools/report/advice.h"

#include "common/base/report.h"
#include "common/base/thresholds.h"
#include "tools/report/wording.h"

namespace baton::tools {
namespace {

using Row = Summary::Row;
using ItemUse = Summary::ItemUse;

constexpr std::uint64_t min_repeats = 8;  // In each process, on average.
constexpr std::uint64_t min_small_copy_repeats = 100;
constexpr std::uint64_t min_array_bytes = 1 * KiB;  // Less rides along with a launch for nothing.
constexpr std::uint64_t max_small_copy_bytes = 4 * KiB;
constexpr double min_waits_per_call = 1.5;
constexpr std::size_t max_names = 3;

constexpr const char* pinning = "allocate the host arrays with llvm_omp_target_alloc_host";

struct Subject {
  std::string text;  // "`a[0:n]` (4 MiB) and `b[0:n]` (2 MiB) are".
  std::uint64_t times = 0;
  bool is_plural = false;
};

// The arrays that this happened to often. `times` is the least of their counts.
Subject repeated_arrays(const Row& row, std::uint64_t ItemUse::* times) {
  std::vector<std::string> names;
  Subject subject{.times = UINT64_MAX};
  for (const ItemUse& item : row.items) {
    if (item.*times < min_repeats * row.processes || item.largest_size < min_array_bytes) continue;
    subject.times = std::min(subject.times, item.*times);
    names.push_back(fmt::format("{} ({})", item.name.empty() ? "an array" : '`' + item.name + '`',
                                format_bytes(item.largest_size)));
  }
  if (names.empty()) return {};
  if (names.size() > max_names + 1) {
    names[max_names] = fmt::format("{} more", names.size() - max_names);
    names.resize(max_names + 1);
  }
  for (std::size_t i = 0; i < names.size(); ++i)
    subject.text += (i == 0 ? "" : i + 1 == names.size() ? " and " : ", ") + names[i];
  subject.is_plural = names.size() > 1;
  subject.text += subject.is_plural ? " are" : " is";
  return subject;
}

double per_call(const Row& row, double total) {
  return total / static_cast<double>(row.totals.calls);
}

bool only_copies(const Row& row) {
  return row.place.kind == "update" || row.place.kind.starts_with("omp_target_memcpy");
}

}  // namespace

std::vector<std::string> advise(const Row& row) {
  std::vector<std::string> advice;
  const Totals& totals = row.totals;
  for (const auto& [reason, count] : row.late_links)
    advice.push_back(fmt::format("{} of {} went late, because {}.", format_count(count),
                                 format_count(totals.calls), reason));
  if (totals.calls < min_repeats * row.processes) return advice;

  // A data construct in a set-up loop looks the same, though it maps other data each time.
  const char* condition = row.place.kind == "target" ? "" : "if that is the same data each time, ";
  if (const Subject fresh = repeated_arrays(row, &ItemUse::times_copied_afresh); fresh.times > 0)
    advice.push_back(fmt::format(
        "{} mapped and copied afresh {} times: {}keep {} resident with `target enter data` outside "
        "the loop, and copy only what changes.",
        fresh.text, format_count(fresh.times), condition, fresh.is_plural ? "them" : "it"));
  if (const Subject both = repeated_arrays(row, &ItemUse::times_implicitly_both_ways);
      both.times > 0)
    advice.push_back(fmt::format(
        "{} in no map clause, and so copied both ways {} times: if one way will do, say "
        "`map(to: ...)` or `map(from: ...)`.",
        both.text, format_count(both.times)));

  const double waits = per_call(row, static_cast<double>(totals.waits));
  const std::uint64_t staged = totals.bytes_staged / totals.calls;
  if (waits >= min_waits_per_call) {
    advice.push_back(fmt::format(
        "Each call waits for the device {:.1f} times, where once would do for pinned memory: {}.",
        waits, pinning));
  } else if (staged >= 2 * Thresholds().pinned_probe_bytes) {
    advice.push_back(
        fmt::format("Each call copies {} through a staging buffer: to spare the host that, {}.",
                    format_bytes(staged), pinning));
  }

  const double bytes = per_call(row, totals.bytes());
  if (only_copies(row) && totals.waits >= min_small_copy_repeats * row.processes &&
      bytes <= max_small_copy_bytes)
    advice.push_back(fmt::format(
        "It waits {} times for only {} each: let the neighbouring region carry the data with "
        "`map(always, ...)`, which needs no wait of its own.",
        format_count(totals.waits), format_bytes(static_cast<std::uint64_t>(bytes))));
  return advice;
}

}  // namespace baton::tools
