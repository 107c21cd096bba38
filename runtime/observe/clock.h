// The clock of all that is observed.
#pragma once

#include <chrono>

namespace baton::observe {

using Time = std::chrono::steady_clock::time_point;

inline Time now() { return std::chrono::steady_clock::now(); }

}  // namespace baton::observe
