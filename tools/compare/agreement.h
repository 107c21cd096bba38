// Whether a program behaved on Baton as it did on stock.
#pragma once

#include <span>

#include "tools/system/process.h"

namespace baton::tools {

struct Agreement {
  bool holds = false;
  std::string text;
};

// Each side has at least one run.
Agreement compare_statuses(std::span<const Finished> stock, std::span<const Finished> baton);

// Goes line by line, and leaves out those that vary between stock's own runs, as times do.
Agreement compare_outputs(std::span<const Finished> stock, std::span<const Finished> baton);

}  // namespace baton::tools
