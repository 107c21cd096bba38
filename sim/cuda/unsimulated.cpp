// Functions that stock libomptarget looks up, and that stop the process if anyone calls them.
#include "sim/cuda/driver.h"

namespace baton::sim::cuda {

// The real driver keeps these names for programs from before CUDA 3.2: their addresses and sizes
// have 32 bits.
#define BATON_SIM_OLD_ABI(name)                                                       \
  BATON_SIM_EXPORT name() {                                                           \
    violation("old-abi", "{0} has the old 32-bit parameters: call {0}_v2", __func__); \
  }

BATON_SIM_OLD_ABI(cuDeviceTotalMem)
BATON_SIM_OLD_ABI(cuMemAlloc)
BATON_SIM_OLD_ABI(cuMemAllocHost)
BATON_SIM_OLD_ABI(cuMemFree)
BATON_SIM_OLD_ABI(cuMemHostRegister)
BATON_SIM_OLD_ABI(cuMemcpyDtoDAsync)
BATON_SIM_OLD_ABI(cuMemcpyDtoH)
BATON_SIM_OLD_ABI(cuMemcpyDtoHAsync)
BATON_SIM_OLD_ABI(cuMemcpyHtoD)
BATON_SIM_OLD_ABI(cuMemcpyHtoDAsync)
BATON_SIM_OLD_ABI(cuModuleGetGlobal)

#define BATON_SIM_NOT_SIMULATED(name) \
  BATON_SIM_EXPORT name() { stop(#name " is not simulated"); }

BATON_SIM_NOT_SIMULATED(cuLaunchHostFunc)
BATON_SIM_NOT_SIMULATED(cuMemAddressFree)
BATON_SIM_NOT_SIMULATED(cuMemAddressReserve)
BATON_SIM_NOT_SIMULATED(cuMemAllocAsync)
BATON_SIM_NOT_SIMULATED(cuMemCreate)
BATON_SIM_NOT_SIMULATED(cuMemFreeAsync)
BATON_SIM_NOT_SIMULATED(cuMemGetAllocationGranularity)
BATON_SIM_NOT_SIMULATED(cuMemGetInfo)
BATON_SIM_NOT_SIMULATED(cuMemMap)
BATON_SIM_NOT_SIMULATED(cuMemRelease)
BATON_SIM_NOT_SIMULATED(cuMemSetAccess)
BATON_SIM_NOT_SIMULATED(cuMemUnmap)
BATON_SIM_NOT_SIMULATED(cuMemsetD16Async)
BATON_SIM_NOT_SIMULATED(cuMemsetD2D16Async)
BATON_SIM_NOT_SIMULATED(cuMemsetD2D32Async)
BATON_SIM_NOT_SIMULATED(cuMemsetD2D8Async)
BATON_SIM_NOT_SIMULATED(cuMemsetD32Async)
BATON_SIM_NOT_SIMULATED(cuOccupancyMaxPotentialBlockSize)
BATON_SIM_NOT_SIMULATED(cuStreamAddCallback)

}  // namespace baton::sim::cuda
