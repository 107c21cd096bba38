// What changed between two runs, line by line.
#pragma once

#include "tools/report/table.h"

namespace baton::tools {

struct Comparison {
  std::vector<std::string> overview;
  Table lines;  // Largest change of time first.
  std::vector<std::string> notes;
};

// The source may have been edited in between, and built in another folder.
Comparison compare_runs(const Summary& before, const Summary& after);

}  // namespace baton::tools
