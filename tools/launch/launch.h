// The environment that puts a program on Baton.
#pragma once

#include "tools/system/process.h"

namespace baton::tools {

struct LaunchOptions {
  std::vector<std::string> command;  // The program and its arguments.
  std::string plugin;                // Empty leaves LIBOMPTARGET_PLUGIN as it is.
  bool simulate = false;
  bool simulate_kfd = false;  // AMD's own runtime, on the simulated kernel driver.

  // For ask_drivers. A child that executes no program cannot preload the simulated kernel driver,
  // so it asks the simulated HSA library, which presents the same GPUs.
  bool has_simulated_gpus() const { return simulate || simulate_kfd; }
};

inline constexpr const char* library_path = "LD_LIBRARY_PATH";

void search_first(Variables& variables, const std::string& folder);

// The user's environment with the options applied, and then with Baton's runtime in front too.
Result<Variables> variables_for_devices(const LaunchOptions& options);
Result<Variables> variables_for_baton(const LaunchOptions& options);

// Fails, saying what to do, if the program at `path` would not get Baton.
Result<Invocation> invocation_on_baton(const std::string& path, const LaunchOptions& options);

// ask_child, for a function that starts GPU drivers. It leaves a simulator's files to the program.
Result<std::string> ask_drivers(Variables variables, bool simulate,
                                const std::function<Result<std::string>()>& function);

}  // namespace baton::tools
