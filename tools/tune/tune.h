// baton tune: times the ways to copy and to wait on the user's GPU, and prints the best settings.
#pragma once

#include "tools/launch/launch.h"

namespace baton::tools {

struct TuneOptions {
  LaunchOptions launch;  // Its command is not used.
};

Result<int> tune_settings(const TuneOptions& options);

}  // namespace baton::tools
