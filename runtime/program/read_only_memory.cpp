#include "runtime/program/read_only_memory.h"

#include <algorithm>

namespace baton {

bool ReadOnlyMemory::contains(const void* address) {
  if (const std::uint64_t epoch = Registry::epoch(); epoch_ != epoch) [[unlikely]] {
    epoch_ = epoch;
    ranges_ = list_read_only_ranges();
  }
  const auto is_listed = [&, wanted = reinterpret_cast<std::uintptr_t>(address)] {
    const auto range = std::ranges::upper_bound(ranges_, wanted, {}, &AddressRange::end);
    return range != ranges_.end() && range->begin <= wanted;
  };
  if (!is_listed()) [[likely]]
    return false;
  // Any other library may have been closed unnoticed, and its addresses given to the heap.
  ranges_ = list_read_only_ranges();
  return is_listed();
}

}  // namespace baton
