#include "tools/report/summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/report/advice.h"
#include "tools/report/wording.h"

namespace baton::tools {
namespace {

using Row = Summary::Row;

// The instances of a template share their line, and so their row.
std::string row_key(const Place& place) {
  return fmt::format("{}\n{}\n{}\n{}\n{}", printable(place.kind), printable(place.file), place.line,
                     place.file.empty() ? printable(place.function) : "", printable(place.address));
}

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

class RowBuilder {
 public:
  std::uint32_t add(const Trace::Site& site, const Trace& trace) {
    const Place& place = site.place;
    const auto [found, is_new] = indices_.try_emplace(row_key(place), drafts_.size());
    if (is_new)
      drafts_.push_back({{{printable(place.kind), printable(place.file), printable(place.function),
                           place.line, printable(place.address)}}});
    Draft& draft = drafts_[found->second];
    draft.row.totals += site.totals;
    draft.row.devices += draft.devices.emplace(&trace, site.device).second;
    const auto device = trace.devices.find(site.device);
    draft.row.sites.push_back(
        {&site, device == trace.devices.end() ? std::string_view() : device->second.vendor});
    if (site.totals.kernels > 0) {
      KernelFacts facts = site.kernel;
      facts.name = printable(facts.name);
      Summary::Kernel& kernel = draft.row.kernels[facts];
      kernel.totals += site.totals;
      kernel.shapes += site.shapes;
    }
    return found->second;
  }

  // The rows in their final order, and where each has gone.
  std::vector<Row> finish(std::vector<std::uint32_t>& new_index) {
    std::map<std::string, std::set<std::string>> files_by_name;
    for (const Draft& draft : drafts_)
      files_by_name[base_name(draft.row.place.file)].insert(draft.row.place.file);

    std::multimap<std::uint64_t, std::uint32_t, std::greater<>> by_time;
    for (std::uint32_t i = 0; i < drafts_.size(); ++i)
      if (const Totals& totals = drafts_[i].row.totals; totals.calls + totals.device_events > 0)
        by_time.emplace(totals.nanoseconds, i);

    std::vector<Row> rows;
    new_index.resize(drafts_.size());
    for (const auto& [time, index] : by_time) {
      new_index[index] = rows.size();
      Row& row = rows.emplace_back(std::move(drafts_[index].row));
      row.where = describe(row.place, files_by_name[base_name(row.place.file)].size() == 1);
    }
    return rows;
  }

 private:
  struct Draft {
    Row row;
    std::set<std::pair<const Trace*, std::int32_t>> devices;
  };

  static std::string describe(const Place& place, bool has_unique_name) {
    if (!place.file.empty())
      return fmt::format("{}:{}", has_unique_name ? base_name(place.file) : place.file, place.line);
    if (!place.function.empty()) return fmt::format("{}, line {}", place.function, place.line);
    return place.address;
  }

  std::map<std::string, std::uint32_t> indices_;
  std::vector<Draft> drafts_;
};

std::string describe_process(const Trace& trace) {
  Totals totals;
  std::set<std::int32_t> devices;
  for (const Trace::Site& site : trace.sites) {
    totals += site.totals;
    if (site.device >= 0) devices.insert(site.device);
  }
  std::string list;
  for (const std::int32_t device : devices)
    list += fmt::format("{}{}", list.empty() ? "" : ", ", device);
  return fmt::format("{} in {} on {}, {}{}, host {}", format_time(totals.nanoseconds),
                     count_of(totals.calls, "call", "calls"),
                     count_of(trace.thread_count, "thread", "threads"),
                     devices.empty()       ? "no device"
                     : devices.size() == 1 ? "device "
                                           : "devices ",
                     list, printable(trace.host));
}

// A rank's forked children have its number too.
std::string name_process(const Trace& trace, std::span<const Trace> all) {
  if (!trace.rank) return fmt::format("process {}", trace.process);
  if (std::ranges::count(all, trace.rank, &Trace::rank) == 1)
    return fmt::format("rank {}", *trace.rank);
  return fmt::format("rank {}, process {}", *trace.rank, trace.process);
}

void add_devices(const Trace& trace, const Summary::Process& process, Summary& summary) {
  for (const auto& [number, device] : trace.devices) {
    if (!device.is_timed) continue;
    std::map<std::uint32_t, Trace::Gaps> gaps_after_row;
    for (const auto& [site, gaps] : device.gaps_after_site)
      gaps_after_row[process.row_of_site[site]] += gaps;
    for (auto& [row, gaps] : gaps_after_row) {
      gaps.start_of_longest += process.start;
      summary.gaps.push_back({gaps, static_cast<std::uint32_t>(summary.devices.size()), row,
                              process.row_of_site[gaps.site_that_ended_longest]});
    }
    summary.is_simulated |= device.is_simulated;
    const bool needs_mark = device.is_simulated && !device.name.starts_with("Simulated");
    summary.devices.push_back(
        {fmt::format("{}device {}", summary.processes.size() > 1 ? process.name + ": " : "",
                     number),
         printable(device.name) + (needs_mark ? " (simulated)" : ""), &device});
  }
}

// Many short gaps may cost more than one long one, so the worst of both kinds stay.
void keep_worst_gaps(std::vector<Summary::Gaps>& all) {
  constexpr std::ptrdiff_t of_each_kind = 3;
  const auto total = [](const Summary::Gaps& each) { return each.gaps.total; };
  const auto longest = [](const Summary::Gaps& each) { return each.gaps.longest; };
  if (std::ssize(all) > 2 * of_each_kind) {
    std::ranges::partial_sort(all, all.begin() + of_each_kind, std::greater<>(), longest);
    std::ranges::partial_sort(all.begin() + of_each_kind, all.begin() + 2 * of_each_kind, all.end(),
                              std::greater<>(), total);
    all.resize(2 * of_each_kind);
  }
  std::ranges::sort(all, std::greater<>(), total);
}

void add_notes(std::span<const Trace> traces, Summary& summary) {
  std::vector<std::string>& notes = summary.notes;
  std::map<std::string, std::uint64_t> links;
  for (std::size_t i = 0; i < traces.size(); ++i) {
    const std::string& name = summary.processes[i].name;
    for (const Trace::Site& site : traces[i].sites) links[site.link] += site.totals.calls;
    if (traces[i].is_cut_short)
      notes.push_back(fmt::format(
          "The trace of {} is cut short, as by a crash or a kill: its last calls are missing.",
          name));
    if (traces[i].unknown_events > 0)
      notes.push_back(fmt::format("The trace of {} has {} of an unknown \"cat\", left out here.",
                                  name, count_of(traces[i].unknown_events, "event", "events")));
    if (summary.has_device_times() && traces[i].devices.empty() && traces[i].event_count > 0)
      notes.push_back(fmt::format("The trace of {} has no device times.", name));
  }
  if (summary.totals.untimed > 0)
    notes.push_back(fmt::format(
        "The device gave no believable time for {}. That time counts as idle, and as overhead.",
        count_of(summary.totals.untimed, "kernel or copy", "kernels and copies")));
  if (links["ahead"] + links["late"] > 0)
    notes.push_back(fmt::format("Of the nowait constructs, {} went ahead, and {} went late.",
                                format_count(links["ahead"]), format_count(links["late"])));
  for (const Row& row : summary.rows)
    for (const std::string& sentence : explain_unavoidable_lateness(row))
      notes.push_back(fmt::format("{}: {}", row.title(), sentence));
  const auto lacks_file = [](const Row& row) {
    return row.place.kind == "target" && row.place.file.empty();
  };
  if (std::ranges::any_of(summary.rows, lacks_file))
    notes.emplace_back("Compile with -g to see file names and the names of arrays.");
}

}  // namespace

std::string Summary::Row::title() const {
  return where.empty() ? place.kind : fmt::format("{} ({})", where, place.kind);
}

Summary summarize(std::span<const Trace> traces) {
  constexpr std::int64_t max_offset_us = 1'000'000'000'000'000;  // Keeps sums within range.
  std::int64_t origin = INT64_MAX;
  for (const Trace& trace : traces) origin = std::min(origin, trace.start_unix_us);

  Summary summary;
  RowBuilder builder;
  for (const Trace& trace : traces) {
    Summary::Process& process = summary.processes.emplace_back();
    summary.is_cut_short |= trace.is_cut_short;
    process.name = name_process(trace, traces);
    process.description = describe_process(trace);
    process.start = std::min(trace.start_unix_us - origin, max_offset_us) * 1000;
    for (const Trace::Site& site : trace.sites) {
      process.row_of_site.push_back(builder.add(site, trace));
      summary.totals += site.totals;
    }
  }

  std::vector<std::uint32_t> new_index;
  summary.rows = builder.finish(new_index);
  for (std::size_t i = 0; i < traces.size(); ++i) {
    for (std::uint32_t& row : summary.processes[i].row_of_site) row = new_index[row];
    add_devices(traces[i], summary.processes[i], summary);
  }
  keep_worst_gaps(summary.gaps);
  summary.advice = advise(summary.rows);
  add_notes(traces, summary);
  summary.headline = fmt::format("{}: {} in {}, summed over the threads of {}",
                                 traces.empty() ? "" : printable(traces[0].program),
                                 format_time(summary.totals.nanoseconds),
                                 count_of(summary.totals.calls, "call", "calls"),
                                 count_of(traces.size(), "process", "processes"));
  return summary;
}

}  // namespace baton::tools
