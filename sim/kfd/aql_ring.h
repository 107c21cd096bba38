// A compute queue: the packet processor that runs HSA's 64-byte AQL packets.
#pragma once

#include "sim/kfd/ring.h"

namespace baton::sim::kfd {

// Throws PageFault if the GPU cannot reach the queue.
std::unique_ptr<Ring> make_aql_ring(const kfd_ioctl_create_queue_args& request);

}  // namespace baton::sim::kfd
