// `baton report`.
#pragma once

#include <string>
#include <vector>

#include "baton/result.h"

namespace baton::tools {

struct ReportOptions {
  std::vector<std::string> traces;
  std::vector<std::string> old_traces;  // Of a run to compare with, if any.
  std::string html_path;                // Empty for no page.
};

// A trace that is cut short is reported on as far as it goes, and the status is then a failure.
Result<int> report_traces(const ReportOptions& options);

}  // namespace baton::tools
