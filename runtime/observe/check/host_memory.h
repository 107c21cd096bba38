// What can be learnt of the program's own memory without touching it. Any thread may call.
#pragma once

#include <optional>

#include "runtime/observe/check/ranges.h"

namespace baton::observe::check {

// Looks up what records the heap: the library that `baton check` preloads, or AddressSanitizer.
// Call it first, with no lock held.
void find_heap_records();

struct HeapBlock {
  Range range;
  bool may_be_a_kernels;  // It was allocated while a kernel ran on the CPU.
};

// The live block of malloc's around the address, if one is known.
std::optional<HeapBlock> find_heap_block(std::uintptr_t address);

// Call with 1 before each kernel on the CPU, and with -1 after it.
void count_running_kernels(int change);

// Whether every page of the range exists.
bool has_host_pages(Range range);

// False if the memory has gone. The program may free what is still mapped.
bool try_read_host(Range range, std::byte* into);

}  // namespace baton::observe::check
