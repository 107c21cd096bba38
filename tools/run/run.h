// baton run: sets the environment and becomes the program.
#pragma once

#include "tools/launch/launch.h"

namespace baton::tools {

struct RunOptions {
  LaunchOptions launch;
  bool stock = false;
  bool bind = false;
  std::string profile;
};

// Returns if the program was not started, after saying why. It also returns, with the program's
// status, if it had to stay and see whether a script let Baton write the profile.
Result<int> run_program(const RunOptions& options);

}  // namespace baton::tools
