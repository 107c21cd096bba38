#include "tools/report/text.h"

namespace baton::tools {
namespace {

constexpr std::size_t text_width = 100;

std::string columns_of(const Table& table) {
  std::vector<std::vector<Cell>> lines(1);
  for (const std::string_view title : table.titles) lines[0].push_back({std::string(title)});
  lines.insert(lines.end(), table.rows.begin(), table.rows.end());

  // One absurdly long cell must not pad all the others.
  constexpr std::size_t max_width = 40;
  std::vector<std::size_t> widths(table.titles.size());
  for (const auto& line : lines)
    for (std::size_t i = 0; i < line.size(); ++i)
      widths[i] = std::clamp(line[i].text.size(), widths[i], max_width);

  std::string text;
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i)
      text += i < table.number_columns ? fmt::format("{:>{}}  ", line[i].text, widths[i])
                                       : fmt::format("{:{}}  ", line[i].text, widths[i]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string section(const Table& table) {
  return table.rows.empty() ? "" : fmt::format("\n{}\n{}", table.heading, columns_of(table));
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

std::string render_text(const Summary& summary) {
  std::string text = summary.headline + '\n';
  for (const Summary::Process& process : summary.processes)
    text += fmt::format("  {}: {}\n", process.name, process.description);
  if (summary.is_simulated) text += fmt::format("{}\n", simulation_warning);
  if (summary.has_device_times()) {
    for (const Table& table :
         {table_of_lines(summary, LineColumns::times), table_of_lines(summary, LineColumns::data),
          table_of_devices(summary), table_of_gaps(summary), table_of_kernels(summary)})
      text += section(table);
  } else if (!summary.rows.empty()) {
    text += '\n' + columns_of(table_of_lines(summary, LineColumns::all));
  }
  for (const Summary::Advice& advice : summary.advice)
    text += fmt::format("\n{}\n{}", introduce(advice, summary), bullet(advice.sentence));
  for (const std::string& note : summary.notes) text += fmt::format("\n{}\n", note);
  return text;
}

std::string render_text(const Comparison& comparison) {
  std::string text;
  for (const std::string& line : comparison.overview) text += line + '\n';
  text += section(comparison.lines);
  for (const std::string& note : comparison.notes) text += fmt::format("\n{}\n", note);
  return text;
}

}  // namespace baton::tools
