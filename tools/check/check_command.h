// baton check: runs a program with the runtime's checker on, and reports what that found.
#pragma once

#include <string>
#include <vector>

#include "baton/result.h"

namespace baton::tools {

struct CheckOptions {
  std::vector<std::string> command;
  std::string json_path;
  bool simulate = false;
};

// Ends as the program does, but with 1 if that succeeded and there was an error.
Result<int> check_program(const CheckOptions& options);

}  // namespace baton::tools
