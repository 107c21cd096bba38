// The plugin for NVIDIA GPUs, on the CUDA Driver API.
#pragma once

#include <memory>

#include "baton/v2/plugin.h"

namespace baton::cuda {

std::unique_ptr<v2::Plugin> create_plugin(v2::GpuPolicy policy = {});

}  // namespace baton::cuda
