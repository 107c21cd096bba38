// baton info: the plugins and their devices, and what a program would find among them.
#pragma once

#include "tools/launch/launch.h"

namespace baton::tools {

struct InfoOptions {
  LaunchOptions launch;  // Its command is not used.
  std::string program;   // May be empty.
};

// Fails if the program cannot offload on Baton.
Result<int> print_info(const InfoOptions& options);

}  // namespace baton::tools
