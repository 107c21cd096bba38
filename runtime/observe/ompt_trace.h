// OMPT's device tracing interface (OpenMP 5.2, 19.6.2): what a tool calls to start, flush and stop
// the trace of a device, and the buffers that it lends us. Any thread may call.
//
// A thread that records or flushes calls the tool's buffer callbacks itself. One lock covers all
// devices and those calls, so buffers come back one at a time and in order. Tools rely on that:
// they free what they know of a construct at its last record. A callback may call back in.
#pragma once

#include "runtime/observe/ompt_record.h"

namespace baton::observe::ompt {

// Returns the device's handle, for the tool.
void* open_trace(const ObservedDevice& device);

// The `lookup` that goes with that handle.
void* look_up_tracing(const char* name);

// Whether the tool has started this device's trace, and not paused it.
bool is_tracing(std::uint32_t device);

// Which of a record's two types the tool has enabled; `preferred` if both. None if neither.
std::optional<RecordType> enabled_type(std::uint32_t device, RecordType preferred,
                                       RecordType other);

// No others come between these. They are dropped if the trace has been stopped.
void add_records(std::uint32_t device, std::span<const Record> records);

// Stops every trace, and hands the tool its buffers back.
void stop_traces();

// The same without calling the tool, which has been finalized.
void abandon_traces();

}  // namespace baton::observe::ompt
