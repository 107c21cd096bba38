// The parts of the program and its libraries that cannot be written. Before version 23, clang maps
// a constant table `tofrom`, like any other array that a region names. One thread at a time.
#pragma once

#include <algorithm>
#include <utility>

#include "runtime/program/registry.h"

namespace baton {

class ReadOnlyMemory {
 public:
  bool contains(const void* address) {
    // A library without offload code may have been closed unnoticed, and its addresses reused.
    if (epoch_ == Registry::epoch() && !is_listed(address)) return false;
    epoch_ = Registry::epoch();
    ranges_ = list_read_only_ranges();
    gap_ = {};
    return is_listed(address);
  }

  // Notices new libraries that have no offload code. That takes the loader's lock.
  void look_for_new_libraries() {
    const std::uint64_t loads = count_of_loads();
    if (std::exchange(loads_, loads) != loads) epoch_ = Registry::no_epoch;
  }

 private:
  bool is_listed(const void* address) {
    const auto wanted = reinterpret_cast<std::uintptr_t>(address);
    if (wanted >= gap_.begin && wanted < gap_.end) return false;
    const auto next = std::ranges::upper_bound(ranges_, wanted, {}, &AddressRange::end);
    gap_ = {next == ranges_.begin() ? 0 : next[-1].end,
            next == ranges_.end() ? UINTPTR_MAX : next->begin};
    return wanted >= gap_.end;
  }

  // They are listed again when a library with offload code comes or goes.
  std::vector<AddressRange> ranges_;
  AddressRange gap_ = {};  // Between two of them, where the latest search ended.
  std::uint64_t epoch_ = Registry::no_epoch;
  std::uint64_t loads_ = 0;
};

}  // namespace baton
