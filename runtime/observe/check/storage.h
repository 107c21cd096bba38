// Device storage under the checker: each block is a Section, with room around it that belongs to
// nobody else, and its addresses are not used again for a while.
#pragma once

#include "baton/v2/plugin.h"
#include "common/memory/block_source.h"
#include "runtime/observe/check/section.h"

namespace baton::observe::check {

// Never destroyed.
BlockSource& make_cpu_storage();
BlockSource& make_simulated_storage(v2::Device& device, FindBytes find_bytes);

// The construct or routine that this thread is in, which is blamed for what it releases.
[[gnu::tls_model("initial-exec")]] constinit inline thread_local const Place* current_place =
    nullptr;

}  // namespace baton::observe::check
