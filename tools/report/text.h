// A report for the terminal.
#pragma once

#include "tools/report/comparison.h"

namespace baton::tools {

std::string render_text(const Summary& summary);
std::string render_text(const Comparison& comparison);

}  // namespace baton::tools
