// The plugin for AMD GPUs, on the ROCr (HSA) runtime.
#pragma once

#include <memory>

#include "baton/v2/plugin.h"

namespace baton::amdgpu {

std::unique_ptr<v2::Plugin> create_plugin(v2::GpuPolicy policy = {});

}  // namespace baton::amdgpu
