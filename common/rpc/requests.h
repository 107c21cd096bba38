// Finds out what a request asks for, and carries it out.
#pragma once

#include "common/rpc/heap.h"
#include "common/rpc/port.h"

namespace baton::rpc {

// Returns when the request is over, and leaves the port for the caller to close. After a failure
// the kernel is left waiting, so the process must end.
Result<> serve_request(Port& port, Dialect dialect, Heap& heap);

}  // namespace baton::rpc
