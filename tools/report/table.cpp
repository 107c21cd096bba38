#include "tools/report/table.h"

#include <algorithm>

#include "common/base/report.h"
#include "tools/report/wording.h"

namespace baton::tools {
namespace {

constexpr std::size_t text_width = 100;

using Line = std::array<Cell, column_titles.size()>;

Cell count_cell(std::uint64_t count) { return {format_count(count), static_cast<double>(count)}; }

Cell bytes_cell(std::uint64_t bytes) {
  return {bytes == 0 ? "-" : format_bytes(bytes), static_cast<double>(bytes)};
}

Cell route_cell(const Totals& totals) {
  const auto staged = static_cast<double>(totals.bytes_staged);
  if (totals.bytes() == 0) return {"-", -1};
  if (staged == 0) return {"direct"};
  if (staged >= totals.bytes()) return {"staged", staged};
  return {fmt::format("{:.0f}% staged", std::clamp(100 * staged / totals.bytes(), 1.0, 99.0)),
          staged};
}

std::string render_table(const Summary& summary) {
  std::vector<Line> lines(1);
  for (std::size_t i = 0; i < column_titles.size(); ++i) lines[0][i].text = column_titles[i];
  for (const Summary::Row& row : summary.rows) lines.push_back(cells_of(row, summary));

  // One absurdly long cell must not pad all the others.
  constexpr std::size_t max_width = 32;
  std::array<std::size_t, column_titles.size()> widths = {};
  for (const Line& line : lines)
    for (std::size_t i = 0; i < line.size(); ++i)
      widths[i] = std::clamp(line[i].text.size(), widths[i], max_width);

  std::string text;
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < number_columns; ++i)
      text += fmt::format("{:>{}}  ", line[i].text, widths[i]);
    text += fmt::format("{:{}}  {}", line[number_columns].text, widths[number_columns],
                        line.back().text);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string bullet(std::string_view sentence) {
  std::string text;
  for (std::string_view margin = "  - "; !sentence.empty(); margin = "    ") {
    const std::size_t room = text_width - margin.size();
    std::size_t end = sentence.size() <= room ? sentence.size() : sentence.rfind(' ', room);
    if (end == std::string_view::npos) end = std::min(sentence.find(' '), sentence.size());
    text += fmt::format("{}{}\n", margin, sentence.substr(0, end));
    sentence.remove_prefix(std::min(end + 1, sentence.size()));
  }
  return text;
}

}  // namespace

Line cells_of(const Summary::Row& row, const Summary& summary) {
  const Totals& totals = row.totals;
  const auto time = static_cast<double>(totals.nanoseconds);
  const double whole = std::max(static_cast<double>(summary.totals.nanoseconds), 1.0);
  return {Cell{format_time(totals.nanoseconds), time},
          Cell{fmt::format("{:.0f}%", 100 * time / whole), time},
          count_cell(totals.calls),
          count_cell(totals.waits),
          bytes_cell(totals.bytes_to),
          bytes_cell(totals.bytes_from),
          route_cell(totals),
          count_cell(totals.allocations),
          Cell{row.place.kind},
          Cell{row.where}};
}

std::string render_text(const Summary& summary) {
  std::string text = summary.headline + '\n';
  for (const Summary::Process& process : summary.processes)
    text += fmt::format("  {}: {}\n", process.name, process.description);
  if (!summary.rows.empty()) text += '\n' + render_table(summary);
  for (const Summary::Row& row : summary.rows) {
    if (!row.advice.empty()) text += fmt::format("\n{} ({}):\n", row.where, row.place.kind);
    for (const std::string& sentence : row.advice) text += bullet(sentence);
  }
  for (const std::string& note : summary.notes) text += fmt::format("\n{}\n", note);
  return text;
}

}  // namespace baton::tools
