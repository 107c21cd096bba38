// A rectangular selection of array elements, as the contiguous runs that make it up.
#pragma once

#include "baton/result.h"
#include "runtime/program/abi.h"

namespace baton {

struct StridedSection {
  static constexpr std::size_t max_axes = 32;

  struct Axis {
    std::size_t count;
    std::size_t stride;
  };

  std::uintptr_t first = 0;  // The first element's address, or its offset from the array's start.
  std::size_t run_bytes = 0;
  std::size_t axis_count = 0;
  std::array<Axis, max_axes> axes;  // Outermost first.

  template <class Visitor>
  void for_each_run(Visitor&& visit) const {
    if (run_bytes > 0) visit_from(0, first, visit);
  }

 private:
  template <class Visitor>
  void visit_from(std::size_t axis, std::uintptr_t begin, Visitor& visit) const {
    if (axis == axis_count) return visit(begin, run_bytes);
    for (std::size_t i = 0; i < axes[axis].count; ++i)
      visit_from(axis + 1, begin + i * axes[axis].stride, visit);
  }
};

// Decodes the descriptors of a non-contiguous item of `target update`.
Result<StridedSection> decode_strided_section(const abi::MapArrays& arrays, std::size_t position);

// The address of the first element of a decoded section that is a member of a struct. It fails if
// the compiler's arrays do not tell.
Result<std::uintptr_t> locate_strided_member(const abi::MapArrays& arrays, std::size_t position);

}  // namespace baton
