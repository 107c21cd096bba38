// The plugin for NVIDIA GPUs, on the CUDA Driver API.
#pragma once

#include <memory>

#include "baton/plugin.h"
#include "plugins/shared/gpu_policy.h"

namespace baton::cuda {

std::unique_ptr<Plugin> create_plugin(GpuPolicy policy = {});

}  // namespace baton::cuda
