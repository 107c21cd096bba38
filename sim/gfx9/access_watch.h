// Shows a checker every access to global memory.
#pragma once

#include <atomic>

#include "include/baton/simulator.h"
#include "sim/gfx9/instruction.h"

namespace baton::sim::gfx9 {

/// Null unless somebody watches.
inline std::atomic<AccessWatcher> access_watcher = nullptr;

/// Reads on from a load, as far as the code runs straight, to see what it does with the value.
ValueUse find_use_of(const Instruction& load, GlobalMemory& memory);

}  // namespace baton::sim::gfx9
