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
    if (std::exchange(draft.last_trace, &trace) != &trace) ++draft.row.processes;
    if (site.link == "late") draft.row.late_links[printable(site.reason)] += site.totals.calls;
    add_items(site, draft);
    return found->second;
  }

  // The rows in their final order, and where each has gone.
  std::vector<Row> finish(std::vector<std::uint32_t>& new_index) {
    std::map<std::string, std::set<std::string>> files_by_name;
    for (const Draft& draft : drafts_)
      files_by_name[base_name(draft.row.place.file)].insert(draft.row.place.file);

    std::multimap<std::uint64_t, std::uint32_t, std::greater<>> by_time;
    for (std::uint32_t i = 0; i < drafts_.size(); ++i)
      if (const Totals& totals = drafts_[i].row.totals; totals.calls > 0)
        by_time.emplace(totals.nanoseconds, i);

    std::vector<Row> rows;
    new_index.resize(drafts_.size());
    for (const auto& [time, index] : by_time) {
      new_index[index] = rows.size();
      Row& row = rows.emplace_back(std::move(drafts_[index].row));
      row.where = describe(row.place, files_by_name[base_name(row.place.file)].size() == 1);
      for (auto& [name, use] : drafts_[index].items) row.items.push_back(std::move(use));
      std::ranges::stable_sort(row.items, std::greater<>(), &Summary::ItemUse::largest_size);
      row.advice = advise(row);
    }
    return rows;
  }

 private:
  struct Draft {
    Row row;
    const Trace* last_trace = nullptr;
    std::map<std::string, Summary::ItemUse> items;
  };

  // Items that share a name, as a mapper's do, count once a call.
  static void add_items(const Trace::Site& site, Draft& draft) {
    std::set<std::string> afresh, both_ways;
    for (const Trace::Item& item : site.items) {
      Summary::ItemUse& use = draft.items[item.name];
      use.name = printable(item.name);
      use.largest_size = std::max(use.largest_size, item.size);
      if (item.is_new && (item.is_uploaded || item.is_downloaded) &&
          afresh.insert(item.name).second)
        use.times_copied_afresh += site.totals.calls;
      if (item.is_implicit && item.is_uploaded && item.is_downloaded &&
          both_ways.insert(item.name).second)
        use.times_implicitly_both_ways += site.totals.calls;
    }
  }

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
  std::set<std::int32_t> devices, threads;
  for (const Trace::Site& site : trace.sites) {
    totals += site.totals;
    if (site.device >= 0) devices.insert(site.device);
  }
  for (const Trace::Event& event : trace.events) threads.insert(event.thread);
  std::string list;
  for (const std::int32_t device : devices)
    list += fmt::format("{}{}", list.empty() ? "" : ", ", device);
  return fmt::format("{} in {} on {}, {}{}, host {}", format_time(totals.nanoseconds),
                     count_of(totals.calls, "call", "calls"),
                     count_of(threads.size(), "thread", "threads"),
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

}  // namespace

Summary summarize(std::span<const Trace> traces) {
  Summary summary;
  RowBuilder builder;
  std::map<std::string, std::uint64_t> links;
  for (const Trace& trace : traces) {
    Summary::Process& process = summary.processes.emplace_back();
    process.name = name_process(trace, traces);
    process.description = describe_process(trace);
    for (const Trace::Site& site : trace.sites) {
      process.row_of_site.push_back(builder.add(site, trace));
      summary.totals += site.totals;
      links[site.link] += site.totals.calls;
    }
    if (trace.is_cut_short)
      summary.notes.push_back(fmt::format("The trace of {} is cut short.", process.name));
  }

  std::vector<std::uint32_t> new_index;
  summary.rows = builder.finish(new_index);
  for (Summary::Process& process : summary.processes)
    for (std::uint32_t& row : process.row_of_site) row = new_index[row];

  if (links["ahead"] + links["late"] > 0)
    summary.notes.push_back(
        fmt::format("Of the nowait constructs, {} went ahead, and {} went late.",
                    format_count(links["ahead"]), format_count(links["late"])));
  const auto lacks_file = [](const Row& row) {
    return row.place.kind == "target" && row.place.file.empty();
  };
  if (std::ranges::any_of(summary.rows, lacks_file))
    summary.notes.emplace_back("Compile with -g to see file names and the names of arrays.");
  summary.headline = fmt::format("{}: {} in {}, summed over the threads of {}",
                                 traces.empty() ? "" : printable(traces[0].program),
                                 format_time(summary.totals.nanoseconds),
                                 count_of(summary.totals.calls, "call", "calls"),
                                 count_of(traces.size(), "process", "processes"));
  return summary;
}

}  // namespace baton::tools
