// Running a program on LLVM's own runtime, for comparison.
#pragma once

#include "tools/launch/launch.h"

namespace baton::tools {

// Fails, saying what to do, if the program at `path` would not get LLVM's runtime.
Result<Invocation> invocation_on_stock(const std::string& path, const LaunchOptions& options);

// Stock cannot be told a plugin, and offers the devices of every image, often the host's first.
// This makes its default device the one that Baton would use. Returns that plugin's name, or
// nothing for a program whose device code cannot be seen.
Result<std::string> aim_stock_at_batons_device(Invocation& invocation, bool simulate);

}  // namespace baton::tools
