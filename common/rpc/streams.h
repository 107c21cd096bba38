// The requests of <stdio.h>. Each function carries one out for all its lanes, up to the last reply.
//
// A kernel names a stream by a small number or by the host's FILE*, which must be an open stream.
#pragma once

#include "common/rpc/opcode.h"
#include "common/rpc/port.h"

namespace baton::rpc {

// A lane's text is written in one piece, and has left the process before the lane goes on.
Result<> serve_write(Port& port, Request request);
Result<> serve_printf(Port& port, Request request);

Result<> serve_read(Port& port, Request request);  // fread and fgets.
Result<> serve_fopen(Port& port);

// Those whose arguments fit in a packet: fclose, feof, ferror, clearerr, fseek, ftell, fflush and
// ungetc.
Result<> serve_stream_call(Port& port, Request request);

}  // namespace baton::rpc
