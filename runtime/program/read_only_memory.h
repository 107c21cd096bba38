// The parts of the program and its libraries that cannot be written. Before version 23, clang maps
// a constant table `tofrom`, like any other array that a region names. One thread at a time.
#pragma once

#include <algorithm>

#include "runtime/program/registry.h"

namespace baton {

class ReadOnlyMemory {
 public:
  bool contains(const void* address) {
    // A library without offload code may have been closed unnoticed, and its addresses reused.
    if (epoch_ == Registry::epoch() && !is_listed(address)) return false;
    epoch_ = Registry::epoch();
    ranges_ = list_read_only_ranges();
    return is_listed(address);
  }

 private:
  bool is_listed(const void* address) const {
    const auto wanted = reinterpret_cast<std::uintptr_t>(address);
    const auto range = std::ranges::upper_bound(ranges_, wanted, {}, &AddressRange::end);
    return range != ranges_.end() && range->begin <= wanted;
  }

  // They are listed again when a library with offload code comes or goes.
  std::vector<AddressRange> ranges_;
  std::uint64_t epoch_ = Registry::no_epoch;
};

}  // namespace baton
