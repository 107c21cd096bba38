// Runs x86-64 images on the CPU, as four devices with memory and globals of their own.
#pragma once

#include "baton/v2/plugin.h"

namespace baton::host {

std::unique_ptr<v2::Plugin> create_plugin();

}  // namespace baton::host
