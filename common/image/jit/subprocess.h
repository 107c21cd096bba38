// Runs another program from inside one that knows nothing of it.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "baton/result.h"

namespace baton::jit {

struct Subprocess {
  std::vector<std::string> words;  // The program's path, then its arguments. No shell sees them.
  std::string temporary_directory;
  std::chrono::steady_clock::time_point deadline;
  std::function<void()> while_waiting;  // Called a few times a second.
};

struct SubprocessOutcome {
  enum class End : std::uint8_t {
    exited,
    signalled,
    timed_out,  // It was killed, along with the programs that it started.
    unknown,    // This process ignores SIGCHLD, or collects every child's status itself.
  };

  End end = End::unknown;
  int code = 0;        // The exit status or the signal.
  std::string output;  // The start of standard output and standard error together.
};

// Fails only if the program cannot be started. Changes no signal handling in this process.
Result<SubprocessOutcome> run_and_wait(const Subprocess& subprocess);

}  // namespace baton::jit
