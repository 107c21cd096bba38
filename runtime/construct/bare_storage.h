// Data constructs that only give storage to one range, or only take it away, as a container's
// allocator issues them. With no copy to make they need no Construct. Any thread may call.
//
// Each function is false, and has changed nothing, if there is any more to the construct than that.
#pragma once

#include "runtime/devices/target_device.h"
#include "runtime/program/abi.h"

namespace baton {

// `enter data map(alloc: p[0:n])`, where the range is absent.
bool try_map_bare_storage(TargetDevice& device, const abi::MapArrays& arrays);

// `exit data map(release: p[0:n])` or `delete`, where that takes the last data construct's count.
bool try_unmap_bare_storage(TargetDevice& device, const abi::MapArrays& arrays);

}  // namespace baton
