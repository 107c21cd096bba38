// The simulated machine as the kernel driver describes it. It never changes.
#pragma once

#include <cstdint>

#include "sim/gfx9/interpreter.h"

namespace baton::sim::kfd {

struct GpuModel {
  const char* name;
  gfx9::Processor processor;
  uint32_t target_version;  // 90010 is gfx90a.
  uint32_t pci_device;
  uint32_t dies;
  uint32_t shader_arrays;  // Of all dies.
  uint32_t compute_units;
};

struct Machine {
  GpuModel model;
  int gpu_count = 0;
  bool has_svm = true;            // Pages can be locked where they are; otherwise by userptr.
  bool has_large_bar = true;      // The host can map all device memory.
  bool has_link_atomics = true;   // Otherwise SDMA completes a signal with a store.
  uint32_t interface_minor = 14;  // Of the ioctl interface: 14 is Linux 6.5, and 11 is 6.1.
};

// Reads the settings on first use.
const Machine& machine();

// GPUs are numbered from 0 here. ROCr knows them by an id, which must not be 0.
inline constexpr uint32_t kFirstGpuId = 1000;
constexpr uint32_t gpu_id(int gpu) { return kFirstGpuId + gpu; }

// The number of the GPU with this id, or -1.
int find_gpu(uint32_t id);

// GPU n's render node is /dev/dri/renderD(128 + n).
inline constexpr int kFirstRenderMinor = 128;

// The host's clock, and the same moment in the ticks of a GPU's timestamps.
uint64_t host_nanoseconds();
uint64_t gpu_ticks(uint64_t nanoseconds = host_nanoseconds());

}  // namespace baton::sim::kfd
