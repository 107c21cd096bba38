// The parts of the program and its libraries that cannot be written. Before version 23, clang maps
// a constant table `tofrom`, like any other array that a region names. One thread at a time.
#pragma once

#include <vector>

#include "runtime/program/registry.h"

namespace baton {

class ReadOnlyMemory {
 public:
  bool contains(const void* address);

 private:
  // They are listed again when a library with offload code comes or goes.
  std::vector<AddressRange> ranges_;
  std::uint64_t epoch_ = Registry::no_epoch;
};

}  // namespace baton
