// The builds of device/copy_kernel.cl that Baton carries.
#pragma once

#include "baton/plugin.h"

namespace baton::amdgpu {

// Those for one processor come before the generic ones.
std::vector<Image> copy_kernel_images();

}  // namespace baton::amdgpu
