// `baton flags`: what a compiler's command needs for printf and assert in a region.
#pragma once

#include <string>
#include <vector>

#include "baton/result.h"

namespace baton::tools {

struct FlagsOptions {
  std::vector<std::string> architectures;
  int clang = 19;
};

// Prints one line, which is empty if no architecture needs anything.
Result<int> print_flags(const FlagsOptions& options);

}  // namespace baton::tools
