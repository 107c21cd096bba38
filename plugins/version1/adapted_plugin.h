// Presents a plugin that was written for version 1 of the interface as one of version 2.
#pragma once

#include "baton/v2/plugin.h"

namespace baton::version1 {

std::unique_ptr<v2::Plugin> adapt(std::unique_ptr<Plugin> plugin);

}  // namespace baton::version1
