// The servers' part in the end of the process, whether the host or a kernel brings it about.
#pragma once

#include "common/rpc/port.h"

namespace baton::rpc {

// A driver's exit handler may unmap pinned memory, yet destructors may run kernels that print, both
// before it and after it. So servers go on during exit, but with Mailboxes::try_find_requests.
// While one of these lives, exit is held up, for a second at most, ahead of the driver's handler.
// A server drops it once it has seen `exit_has_begun` and then served every request.
class ExitDelay {
 public:
  ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ~ExitDelay();
};

bool exit_has_begun();

// A kernel's exit and abort. Streams are flushed, but no exit handler runs: it might wait for that
// kernel.
Result<> serve_exit(Port& port);
[[noreturn]] void serve_abort();

}  // namespace baton::rpc
