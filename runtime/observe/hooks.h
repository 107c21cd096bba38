// Where the runtime meets those who watch it: the profile, LIBOMPTARGET_INFO and an OMPT tool.
// Any thread may call. With all three off, a construct pays for may_be_on and one more branch.
#pragma once

#include <atomic>
#include <chrono>

#include "runtime/clauses/map_items.h"

namespace baton {
class Construct;
class TargetDevice;
struct Library;
struct OffloadImage;
}  // namespace baton

namespace baton::observe {

using Time = std::chrono::steady_clock::time_point;

inline Time now() { return std::chrono::steady_clock::now(); }

namespace detail {
inline constinit std::atomic<bool> may_be_on = true;
}

// True until `start` has found that nobody is watching.
inline bool may_be_on() { return detail::may_be_on.load(std::memory_order_relaxed); }

// Whether anybody is watching. The first call opens the profile and starts libomp, whose tool may
// call back, so hold no lock.
bool start();

struct ConstructCall {
  ConstructKind kind;
  const abi::SourceLocation* location;
  const void* caller;
  abi::MapArrays arrays;
  bool is_nowait;
  std::uint32_t teams = 0;
};

// Gives the construct an observer. False if it must then retire on the calling thread.
bool watch(Construct& construct, const ConstructCall& call);

void device_opened(const TargetDevice& device, Time start);
void image_loaded(std::uint32_t device, const Library& library, const OffloadImage& image,
                  Time start);
void image_unloading(std::uint32_t device, const Library& library);

}  // namespace baton::observe
