// The tables of a report, apart from whether they become text or a page.
#pragma once

#include "tools/report/summary.h"

namespace baton::tools {

struct Cell {
  std::string text;
  double value = 0;  // To sort by, in the columns of numbers.
};

struct Table {
  std::string heading;
  std::vector<std::string_view> titles;
  std::size_t number_columns = 0;  // They come first.
  std::vector<std::vector<Cell>> rows;
};

// A terminal is too narrow for all that is known of a line, so it gets the times and the data
// apart.
enum class LineColumns : std::uint8_t { all, times, data };

// Each row of these is the entry of the same index in the summary's `rows`, `devices` or `gaps`.
// Only the table of data leaves out the lines that have none.
Table table_of_lines(const Summary& summary, LineColumns columns);
Table table_of_devices(const Summary& summary);
Table table_of_gaps(const Summary& summary);

Table table_of_kernels(const Summary& summary);

// "saxpy.c:30 (target) could save about 1.20 ms:".
std::string introduce(const Summary::Advice& advice, const Summary& summary);

inline constexpr std::string_view simulation_warning =
    "The device is simulated: counts and sizes are real, but times say nothing of a GPU.";

}  // namespace baton::tools
