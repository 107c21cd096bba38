// A copy engine's queue. ROCr turns a copy into several SDMA packets: polls for its dependencies,
// the copy itself, an update of its completion signal, and an interrupt.
#pragma once

#include "sim/kfd/ring.h"

namespace baton::sim::kfd {

std::unique_ptr<Ring> make_sdma_ring(const kfd_ioctl_create_queue_args& request);

}  // namespace baton::sim::kfd
