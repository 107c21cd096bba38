#include "tools/compare/agreement.h"

#include <algorithm>

namespace baton::tools {
namespace {

using Lines = std::vector<std::string>;

// Each keeps its line end, so that a missing one is a difference.
Lines lines_of(const Finished& run) {
  Lines lines = split(run.out, '\n');
  for (std::size_t i = 0; i + 1 < lines.size(); ++i) lines[i] += '\n';
  if (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::string shown(const Lines& lines, std::size_t index) {
  if (index >= lines.size()) return "(the output has ended)";
  const std::string& line = lines[index];
  return line.ends_with('\n') ? line.substr(0, line.size() - 1) : line + " (no line end)";
}

bool same_line(const Lines& left, const Lines& right, std::size_t index) {
  return index < left.size() && index < right.size() && left[index] == right[index];
}

std::string list_statuses(std::span<const Finished> runs) {
  std::string text;
  for (const Finished& run : runs) text += fmt::format("{}{}", text.empty() ? "" : " ", run.status);
  return text;
}

}  // namespace

Agreement compare_statuses(std::span<const Finished> stock, std::span<const Finished> baton) {
  const int status = stock.front().status;
  const auto matches = [&](const Finished& run) { return run.status == status; };
  if (std::ranges::all_of(stock, matches) && std::ranges::all_of(baton, matches))
    return {true, fmt::format("agrees: {}", status)};
  return {false, fmt::format("DIFFERS: {} on stock, {} on Baton", list_statuses(stock),
                             list_statuses(baton))};
}

Agreement compare_outputs(std::span<const Finished> stock, std::span<const Finished> baton) {
  const Lines expected = lines_of(stock.front());
  std::vector<bool> varies(expected.size());
  for (const Finished& run : stock.subspan(1)) {
    const Lines lines = lines_of(run);
    if (lines.size() != expected.size())
      return {false, "cannot be compared: its length varies between stock's own runs"};
    for (std::size_t i = 0; i < lines.size(); ++i)
      if (lines[i] != expected[i]) varies[i] = true;
  }

  for (const Finished& run : baton) {
    const Lines lines = lines_of(run);
    for (std::size_t i = 0; i < std::max(lines.size(), expected.size()); ++i) {
      const bool is_left_out = i < lines.size() && i < expected.size() && varies[i];
      if (is_left_out || same_line(expected, lines, i)) continue;
      return {false, fmt::format("DIFFERS at line {}\n  stock: {}\n  Baton: {}", i + 1,
                                 shown(expected, i), shown(lines, i))};
    }
  }

  const std::size_t left_out = std::ranges::count(varies, true);
  if (left_out == 0) return {true, expected.empty() ? "agrees: there is none" : "agrees"};
  if (left_out == expected.size())
    return {false, "cannot be compared: every line varies between stock's own runs"};
  return {true, fmt::format("agrees in {} of {} lines; the rest vary between stock's own runs",
                            expected.size() - left_out, expected.size())};
}

}  // namespace baton::tools
