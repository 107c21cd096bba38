// What the lines' numbers suggest doing. docs/profiling.md lists the rules.
#pragma once

#include "tools/report/summary.h"

namespace baton::tools {

// Largest saving first.
std::vector<Summary::Advice> advise(std::span<const Summary::Row> rows);

// A sentence for each reason why the line's links went late that the program can do nothing about.
std::vector<std::string> explain_unavoidable_lateness(const Summary::Row& row);

}  // namespace baton::tools
