#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "sim/gfx9/interpreter.h"

namespace baton::sim::gfx9 {

/// Abandons the current instruction. Dispatch::run catches the Fault and adds where it happened.
[[noreturn]] inline void stop(FaultKind kind, std::string cause, uint64_t address = 0,
                              Access access = Access::read) {
  throw Fault{.kind = kind, .address = address, .access = access, .message = std::move(cause)};
}

[[noreturn]] inline void stop_for_lack_of(const std::string& feature) {
  stop(FaultKind::unsupported, "the gfx9 interpreter lacks " + feature);
}

}  // namespace baton::sim::gfx9
