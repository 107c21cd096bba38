// The plugin for AMD GPUs, on the ROCr (HSA) runtime.
#pragma once

#include <memory>

#include "baton/plugin.h"
#include "plugins/shared/gpu_policy.h"

namespace baton::amdgpu {

std::unique_ptr<Plugin> create_plugin(GpuPolicy policy = {});

}  // namespace baton::amdgpu
