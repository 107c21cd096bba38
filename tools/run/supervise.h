// Runs a program as a child, with as little difference as can be from running it in our place.
#pragma once

#include "tools/system/process.h"

namespace baton::tools {

struct Ending {
  int status = 0;
  int signal = 0;  // Not 0 if a signal ended the program.
};

// The program shares our input and output. It gets the signals that are sent to this process, and
// is killed if this process is.
Result<Ending> supervise(const Invocation& invocation);

// Ends this process by the signal, so that its parent sees what it would have seen of the program.
[[noreturn]] void die_of(int signal);

}  // namespace baton::tools
