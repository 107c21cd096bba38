#include "tools/report/comparison.h"

#include <array>
#include <cmath>
#include <set>

#include "common/base/report.h"
#include "tools/report/wording.h"

namespace baton::tools {
namespace {

using Row = Summary::Row;

// Either may be null.
struct RowPair {
  const Row* before;
  const Row* after;
};

// The rows of one kind in one function, in the order of the source.
struct Siblings {
  std::vector<const Row*> before;
  std::vector<const Row*> after;
};

std::array<std::string, 3> family_of(const Row& row) {
  const Place& place = row.place;
  return {place.kind,
          place.file.empty() ? place.address.substr(0, place.address.rfind('+'))
                             : place.file.substr(place.file.rfind('/') + 1),
          place.function};
}

std::set<std::string_view> item_names(const Row& row) {
  std::set<std::string_view> names;
  for (const auto& [site, vendor] : row.sites)
    for (const Trace::Item& item : site->items) names.insert(item.name);
  return names;
}

// Edits move lines but seldom reorder them. So this pairs siblings in order, as diff does, in the
// way that makes them most alike.
void pair_in_order(const Siblings& siblings, std::vector<RowPair>& pairs) {
  const auto& [before, after] = siblings;
  std::map<const Row*, std::set<std::string_view>> names;
  for (const auto* side : {&before, &after})
    for (const Row* row : *side) names[row] = item_names(*row);
  const auto likeness = [&](const Row* one, const Row* other) {
    return 1 + 3 * (!names[one].empty() && names[one] == names[other]) +
           (one->totals.calls == other->totals.calls) + (one->place == other->place);
  };

  // best[i][j] is the most likeness that the rows from i and from j on can reach.
  std::vector best(before.size() + 1, std::vector<int>(after.size() + 1));
  for (std::size_t i = before.size(); i-- > 0;)
    for (std::size_t j = after.size(); j-- > 0;)
      best[i][j] = std::max(
          {best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + likeness(before[i], after[j])});

  for (std::size_t i = 0, j = 0; i < before.size() || j < after.size();) {
    if (i < before.size() && best[i][j] == best[i + 1][j]) {
      pairs.push_back({before[i++], nullptr});
    } else if (best[i][j] == best[i][j + 1]) {
      pairs.push_back({nullptr, after[j++]});
    } else {
      pairs.push_back({before[i++], after[j++]});
    }
  }
}

std::vector<RowPair> pair_rows(const Summary& before, const Summary& after) {
  std::map<std::array<std::string, 3>, Siblings> families;
  for (const Row& row : before.rows) families[family_of(row)].before.push_back(&row);
  for (const Row& row : after.rows) families[family_of(row)].after.push_back(&row);

  const auto position = [](const Row* row) {
    return std::tuple(row->place.line, row->place.address.size(), row->place.address);
  };
  constexpr std::size_t most_at_once = 2000;  // Pairing takes the square of this in memory.
  const auto take_some = [&](std::vector<const Row*>& rows) {
    const auto end =
        rows.begin() + static_cast<std::ptrdiff_t>(std::min(rows.size(), most_at_once));
    std::vector some(rows.begin(), end);
    rows.erase(rows.begin(), end);
    return some;
  };
  std::vector<RowPair> pairs;
  for (auto& [family, siblings] : families) {
    std::ranges::sort(siblings.before, {}, position);
    std::ranges::sort(siblings.after, {}, position);
    while (!siblings.before.empty() || !siblings.after.empty())
      pair_in_order({take_some(siblings.before), take_some(siblings.after)}, pairs);
  }
  return pairs;
}

Cell change_cell(std::uint64_t before, std::uint64_t after, std::string (*format)(std::uint64_t)) {
  if (before == after) return {"="};
  return {after > before ? '+' + format(after - before) : '-' + format(before - after),
          static_cast<double>(after) - static_cast<double>(before)};
}

std::string where_now(const RowPair& pair) {
  const auto noting = [](const Row& row, std::string_view note) {
    return fmt::format("{}{}({})", row.where, row.where.empty() ? "" : " ", note);
  };
  if (!pair.before) return noting(*pair.after, "new");
  if (!pair.after) return noting(*pair.before, "gone");
  if (pair.before->place.line == pair.after->place.line) return pair.after->where;
  return noting(*pair.after, fmt::format("was {}", pair.before->place.line));
}

std::vector<Cell> change_cells(const Totals& before, const Totals& after, bool has_parts) {
  const auto change = [&](std::uint64_t Totals::* member, std::string (*format)(std::uint64_t)) {
    return change_cell(before.*member, after.*member, format);
  };
  const auto time = [](const Totals& totals) {
    return Cell{totals.calls == 0 ? "-" : format_time(totals.nanoseconds),
                static_cast<double>(totals.nanoseconds)};
  };
  const auto bytes = [](const Totals& totals) { return totals.bytes_to + totals.bytes_from; };
  std::vector cells = {change(&Totals::nanoseconds, format_time), time(before), time(after)};
  if (has_parts)
    for (const auto part : {&Totals::kernel_time, &Totals::copy_time, &Totals::overhead})
      cells.push_back(change(part, format_time));
  cells.insert(cells.end(),
               {change(&Totals::calls, format_count), change(&Totals::waits, format_count),
                change_cell(bytes(before), bytes(after), format_bytes)});
  return cells;
}

std::string describe_run(std::string_view which, const Summary& summary) {
  std::string text = fmt::format("{} {}", which, summary.headline);
  double idle = 0, whole = 0;
  for (const Summary::Device& device : summary.devices) {
    idle += static_cast<double>(device.times->idle());
    whole += static_cast<double>(device.times->whole());
  }
  if (whole > 0) text += fmt::format("; devices idle {:.0f}%", 100 * idle / whole);
  return summary.is_simulated ? text + " (simulated)" : text;
}

}  // namespace

Comparison compare_runs(const Summary& before, const Summary& after) {
  const bool has_parts = before.has_device_times() && after.has_device_times();
  const bool is_simulated = before.is_simulated || after.is_simulated;
  Comparison comparison = {
      {describe_run("Old", before), describe_run("New", after)},
      {is_simulated ? "Changes (simulated)" : "Changes", {"Change", "Old", "New"}}};
  Table& table = comparison.lines;
  if (has_parts) table.titles.insert(table.titles.end(), {"Kernel", "Copying", "Overhead"});
  table.titles.insert(table.titles.end(), {"Calls", "Waits", "Bytes", "Construct", "Where"});
  table.number_columns = table.titles.size() - 2;

  std::multimap<double, std::vector<Cell>, std::greater<>> by_change;
  for (const RowPair& pair : pair_rows(before, after)) {
    std::vector<Cell> cells = change_cells(pair.before ? pair.before->totals : Totals(),
                                           pair.after ? pair.after->totals : Totals(), has_parts);
    cells.insert(cells.end(),
                 {{(pair.after ? pair.after : pair.before)->place.kind}, {where_now(pair)}});
    by_change.emplace(std::abs(cells[0].value), cells);
  }
  for (auto& [change, cells] : by_change) table.rows.push_back(std::move(cells));
  table.rows.push_back(change_cells(before.totals, after.totals, has_parts));
  table.rows.back().insert(table.rows.back().end(), {{"in all"}, {}});

  if (is_simulated) comparison.notes.emplace_back(simulation_warning);
  if (before.has_device_times() != after.has_device_times())
    comparison.notes.push_back(fmt::format("The {} run has no device times to compare.",
                                           after.has_device_times() ? "old" : "new"));
  if (before.processes.size() != after.processes.size())
    comparison.notes.push_back(fmt::format(
        "The old run has {}, and the new one {}. Each old trace needs an --against of its own.",
        count_of(before.processes.size(), "process", "processes"), after.processes.size()));
  if (before.is_cut_short || after.is_cut_short)
    comparison.notes.push_back(fmt::format("{} cut short, so some changes are only missing calls.",
                                           !after.is_cut_short    ? "The old run is"
                                           : !before.is_cut_short ? "The new run is"
                                                                  : "Both runs are"));
  return comparison;
}

}  // namespace baton::tools
