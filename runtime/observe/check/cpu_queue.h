// Stands before a queue of the host plugin, to get in between a region's copies and its kernel.
#pragma once

#include "baton/v2/plugin.h"
#include "runtime/observe/check/kernels.h"

namespace baton::observe::check {

std::unique_ptr<v2::Queue> watch_cpu_queue(std::unique_ptr<v2::Queue> queue);

// Says which region the calling thread's next launch belongs to.
void expect_launch(Kernel& kernel);

}  // namespace baton::observe::check
