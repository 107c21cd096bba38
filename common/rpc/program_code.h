// Requests that run the program's own host code. Any thread may call. As in LLVM's runtime, no two
// such functions run at once, whatever devices they serve.
#pragma once

#include "common/rpc/port.h"

namespace baton::rpc {

// Gets a PortState and the lanes in a wave, and returns one of LLVM's status codes.
using Callback = std::uint32_t (*)(void* port, std::uint32_t lanes);

// For all devices, opened or not. Adding a callback again changes nothing.
void add_callback(Callback callback);

// Offers the request to the callbacks, oldest first. Returns whether one of them served it.
Result<bool> offer_to_callbacks(Port& port);

// Calls the function that each lane names, with a copy of that lane's bytes.
Result<> serve_host_call(Port& port);

}  // namespace baton::rpc
