// baton compare: runs a program on LLVM's runtime and on Baton in turn.
#pragma once

#include "tools/launch/launch.h"

namespace baton::tools {

struct CompareOptions {
  LaunchOptions launch;
  int runs = 5;  // On each runtime.
};

// Succeeds if each side really ran on its runtime, and the exit statuses and the outputs agree.
Result<int> compare_runtimes(const CompareOptions& options);

}  // namespace baton::tools
