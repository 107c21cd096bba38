// The requests that ROCr makes of /dev/kfd.
#pragma once

namespace baton::sim::kfd {

// Ends the process if BATON_SIM_FAIL names a call that is no request of this driver's.
void check_calls_to_fail();

// Returns 0 or an errno value. A request that is not simulated stops the process.
int serve_ioctl(unsigned long request, void* arguments);

}  // namespace baton::sim::kfd
