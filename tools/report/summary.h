// Traces added up by source line. Every string here is printable.
#pragma once

#include <map>
#include <span>

#include "tools/report/trace.h"

namespace baton::tools {

struct Summary {
  // How often a line did what to the items of one name, in all processes together.
  struct ItemUse {
    std::string name;  // Empty without -g.
    std::uint64_t largest_size = 0;
    std::uint64_t times_copied_afresh = 0;
    std::uint64_t times_implicitly_both_ways = 0;
  };

  struct Row {
    Place place;
    std::string where;  // "qmc.cpp:120", or as near as the trace comes.
    Totals totals;
    std::uint64_t processes = 0;
    std::vector<ItemUse> items;                       // Largest first.
    std::map<std::string, std::uint64_t> late_links;  // By reason.
    std::vector<std::string> advice;
  };

  struct Process {
    std::string name;  // "rank 3" or "process 4711".
    std::string description;
    std::vector<std::uint32_t> row_of_site;
  };

  std::string headline;
  Totals totals;
  std::vector<Row> rows;           // Longest first.
  std::vector<Process> processes;  // In step with the traces.
  std::vector<std::string> notes;
};

Summary summarize(std::span<const Trace> traces);

}  // namespace baton::tools
