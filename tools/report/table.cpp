#include "tools/report/table.h"

#include "common/base/report.h"
#include "tools/report/wording.h"

namespace baton::tools {
namespace {

Cell count_cell(std::uint64_t count) { return {format_count(count), static_cast<double>(count)}; }

Cell bytes_cell(std::uint64_t bytes) {
  return {bytes == 0 ? "-" : format_bytes(bytes), static_cast<double>(bytes)};
}

Cell time_cell(std::uint64_t time) {
  return {time == 0 ? "-" : format_time(time), static_cast<double>(time)};
}

Cell share_cell(std::uint64_t part, std::uint64_t whole) {
  return {format_share(part, whole),
          static_cast<double>(part) / std::max(static_cast<double>(whole), 1.0)};
}

Cell bandwidth_cell(const Totals& totals) {
  if (totals.copy_time == 0) return {"-"};
  const double rate =
      1e9 * static_cast<double>(totals.bytes_timed) / static_cast<double>(totals.copy_time);
  return {format_bandwidth(rate), rate};
}

Cell route_cell(const Totals& totals) {
  const auto staged = static_cast<double>(totals.bytes_staged);
  if (totals.bytes() == 0) return {"-", -1};
  if (staged == 0) return {"direct"};
  if (staged >= totals.bytes()) return {"staged", staged};
  return {fmt::format("{:.0f}% staged", std::clamp(100 * staged / totals.bytes(), 1.0, 99.0)),
          staged};
}

Cell range_cell(const Range& range, std::string (*format)(std::uint64_t)) {
  if (range.empty()) return {"-", -1};
  return {range.least == range.most ? format(range.most)
                                    : format(range.least) + " to " + format(range.most),
          static_cast<double>(range.most)};
}

Range only(const std::optional<std::uint64_t>& number) {
  return number ? Range{*number, *number} : Range();
}

Cell registers_cell(const KernelFacts& facts) {
  Cell cell = range_cell(only(facts.registers), format_count);
  if (facts.scalar_registers) cell.text += fmt::format(" + {} scalar", *facts.scalar_registers);
  return cell;
}

Cell shared_memory_cell(const KernelFacts& facts, const Range& dynamic) {
  if (!facts.shared && dynamic.most == 0) return {"-", -1};
  const std::uint64_t fixed = facts.shared.value_or(0);
  return range_cell({fixed + dynamic.least, fixed + dynamic.most}, format_bytes);
}

std::string heading_for_times(std::string_view heading, const Summary& summary) {
  return fmt::format("{}{}", heading, summary.is_simulated ? " (simulated)" : "");
}

}  // namespace

Table table_of_lines(const Summary& summary, LineColumns columns) {
  const bool has_times = columns != LineColumns::data;
  const bool has_parts = has_times && summary.has_device_times();
  const bool has_data = columns != LineColumns::times;

  Table table = {has_times ? heading_for_times("Time by line", summary) : "Data by line"};
  std::vector<std::string_view>& titles = table.titles;
  if (has_times) titles = {"Time", "Share", "Calls"};
  if (has_parts) titles.insert(titles.end(), {"Kernel", "Copying", "Bandwidth", "Overhead"});
  if (has_data)
    titles.insert(titles.end(), {"Waits", "To device", "From device", "Copies", "Allocs"});
  table.number_columns = titles.size();
  titles.insert(titles.end(), {"Construct", "Where"});

  const double whole = std::max(static_cast<double>(summary.totals.nanoseconds), 1.0);
  for (const Summary::Row& row : summary.rows) {
    const Totals& totals = row.totals;
    if (!has_times && totals.waits == 0 && totals.bytes() == 0 && totals.allocations == 0) continue;
    const auto time = static_cast<double>(totals.nanoseconds);
    std::vector<Cell>& cells = table.rows.emplace_back();
    if (has_times)
      cells = {time_cell(totals.nanoseconds),
               {fmt::format("{:.0f}%", 100 * time / whole), time},
               count_cell(totals.calls)};
    if (has_parts)
      cells.insert(cells.end(), {time_cell(totals.kernel_time), time_cell(totals.copy_time),
                                 bandwidth_cell(totals), time_cell(totals.overhead)});
    if (has_data)
      cells.insert(cells.end(), {count_cell(totals.waits), bytes_cell(totals.bytes_to),
                                 bytes_cell(totals.bytes_from), route_cell(totals),
                                 count_cell(totals.allocations)});
    cells.insert(cells.end(), {{row.place.kind}, {row.where}});
  }
  return table;
}

Table table_of_devices(const Summary& summary) {
  Table table = {heading_for_times("Devices", summary),
                 {"In use for", "Kernels", "Copying", "Idle", "Idle in calls", "Idle between",
                  "Device", "Model"},
                 6};
  for (const Summary::Device& device : summary.devices) {
    const Trace::Device& times = *device.times;
    const std::uint64_t whole = times.whole();
    table.rows.push_back({time_cell(whole),
                          share_cell(times.in_kernels, whole),
                          share_cell(times.only_copying, whole),
                          share_cell(times.idle(), whole),
                          share_cell(times.idle_in_calls, whole),
                          share_cell(times.idle_between_calls, whole),
                          {device.name},
                          {device.model}});
  }
  return table;
}

Table table_of_gaps(const Summary& summary) {
  Table table = {heading_for_times("Longest gaps", summary),
                 {"Idle", "Gaps", "Longest", "Device", "After", "Longest until"},
                 3};
  for (const auto& [gaps, device, before, after] : summary.gaps)
    table.rows.push_back({time_cell(gaps.total),
                          count_cell(gaps.count),
                          time_cell(gaps.longest),
                          {summary.devices[device].name},
                          {summary.rows[before].title()},
                          {summary.rows[after].title()}});
  return table;
}

Table table_of_kernels(const Summary& summary) {
  Table table = {
      heading_for_times("Kernels", summary),
      {"Launches", "Mean", "Teams", "Threads", "Registers", "Scratch", "Shared", "Where"},
      7};
  std::multimap<std::uint64_t, std::vector<Cell>, std::greater<>> by_time;
  for (const Summary::Row& row : summary.rows)
    for (const auto& [facts, kernel] : row.kernels) {
      const auto& [totals, shapes] = kernel;
      by_time.insert({totals.kernel_time,
                      {count_cell(totals.kernels),
                       time_cell(totals.kernel_time / totals.kernels),
                       range_cell(shapes.teams, format_count),
                       range_cell(shapes.threads, format_count),
                       registers_cell(facts),
                       range_cell(only(facts.scratch), format_bytes),
                       shared_memory_cell(facts, shapes.dynamic_shared),
                       {row.kernels.size() == 1 ? row.where : row.where + ' ' + facts.name}}});
    }
  for (auto& [time, cells] : by_time) table.rows.push_back(std::move(cells));
  return table;
}

// Without device times the estimate is good enough to sort by, but not to show.
std::string introduce(const Summary::Advice& advice, const Summary& summary) {
  const Summary::Row& row = summary.rows[advice.row];
  if (row.totals.device_events == 0) return row.title() + ':';
  return fmt::format("{} could save about {}{}:", row.title(), format_time(advice.saving),
                     summary.is_simulated ? " (simulated)" : "");
}

}  // namespace baton::tools
