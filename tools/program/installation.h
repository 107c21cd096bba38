// Where Baton's libraries are. The command finds them from its own place, so a prefix may move.
#pragma once

#include <string>

#include "baton/result.h"

namespace baton::tools {

// PREFIX/lib/baton, and its sim folder. Both are fit for LD_LIBRARY_PATH.
Result<std::string> runtime_folder();
Result<std::string> simulator_folder();

// The simulated kernel driver, and its folder, which holds no other library.
inline constexpr const char* kernel_driver_file = "libbaton-kfd.so";
Result<std::string> kernel_driver_folder();

// Fails, saying what to do, unless the loader finds AMD's own runtime.
Result<> check_rocr_is_installed();

// Whether the folder holds the runtime of this or any other installation of Baton.
bool holds_baton(const std::string& folder);

// Makes the plugins in this process find the simulated drivers.
Result<> load_simulators();

}  // namespace baton::tools
