// The devices that the plugins find, and which of them can run a program.
#pragma once

#include "common/backend/backend.h"
#include "tools/program/linked_program.h"

namespace baton::tools {

struct GpuVendor {
  std::string_view plugin;
  const char* visibility_variable;  // Lists the GPUs that the driver shows.
};

inline constexpr GpuVendor gpu_vendors[] = {{"amdgpu", "ROCR_VISIBLE_DEVICES"},
                                            {"cuda", "CUDA_VISIBLE_DEVICES"}};

// A value of LIBOMPTARGET_PLUGIN as loaded plugins, in its order. Starts no driver.
Result<std::vector<std::unique_ptr<Backend>>> load_backends(const std::string& plugin_list);

// The indices of the backend's devices on which some image runs, or of all if there is no image.
// The error says why there are none. Starts the driver.
Result<std::vector<std::size_t>> usable_devices(Backend& backend, std::span<const Carrier> program);

// The backend whose device the runtime would number 0.
Result<Backend*> first_usable(std::span<const std::unique_ptr<Backend>> backends,
                              std::span<const Carrier> program);

}  // namespace baton::tools
