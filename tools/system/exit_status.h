// How the baton command ends. 125 to 127 are those of env(1) and timeout(1), and keep `run`'s
// own failures apart from the program's.
#pragma once

namespace baton::tools::exit_status {

inline constexpr int success = 0;
inline constexpr int failure = 1;
inline constexpr int usage = 2;
inline constexpr int refused = 125;
inline constexpr int not_executable = 126;
inline constexpr int not_found = 127;

// As a shell reports a program that the signal ended.
constexpr int of_signal(int signal) { return 128 + signal; }

}  // namespace baton::tools::exit_status
