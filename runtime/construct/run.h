// What every construct's entry point comes down to.
#pragma once

#include "common/engine/lane.h"
#include "runtime/clauses/construct_call.h"

namespace baton {

class Construct;
class TargetDevice;

// False if the construct is for the host, so that the program is to run a region itself.
bool run_construct(std::int64_t device_number, const ConstructCall& call);

// What has become of a link. With neither a reason nor a construct, it has ended already.
struct Queued {
  Lateness lateness = nullptr;
  Construct* construct = nullptr;  // Parked. Poll it, and in the end return it to the pool.
  v2::Ticket ticket;
  bool can_be_followed = false;
  std::size_t staging_bytes = 0;
};

Queued queue_construct(TargetDevice& device, const ConstructCall& call,
                       const Succession& succession);

// For a nowait construct that has left this handle with libomp. Sets it to null once that is done.
void poll_construct(void** handle);

}  // namespace baton
