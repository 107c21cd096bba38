// Finds kernels that follow a pointer into host memory.
//
// To have such a pointer is legal, and common: structs carry them along, and regions compare them.
// On the CPU, following one leaves no trace. So a forked child runs the kernel first, with each of
// them turned into an address that faults. The program's own run is left as it is.
#pragma once

#include <functional>

#include "runtime/observe/check/kernels.h"

namespace baton::observe::check {

// Memory that is the host's, but that a GPU could reach too. Hold the Lock.
void allow_for_kernels(Range range);

// For the CPU, when the kernel's data is in place. `run` runs it. Do not hold the Lock.
void probe_host_pointers(const Kernel& kernel, const std::function<void()>& run);

// For the simulator, where a kernel has faulted on this address. Hold the Lock.
void explain_fault(std::uintptr_t address);

}  // namespace baton::observe::check
