#include "runtime/clauses/strided_section.h"

#include <algorithm>
#include <span>

#include "runtime/program/registry.h"

namespace baton {
namespace {

// The clang that built the object at this address, or 0 if no image says, as a cubin does not.
int clang_version_at(const void* address) {
  const auto object = find_loaded_object(address);
  int version = 0;
  for (const auto& library : registry().snapshot().libraries) {
    if (library->object != object) continue;
    for (const OffloadImage& image : library->images)
      version = std::max(version, image.clang_version());
  }
  return version;
}

// If a directive has both a strided section and members of a struct, clang before 22 overwrites the
// last member's address with that of unset stack memory, and shifts the members' descriptors. Where
// the compiler is unknown, the signs are a strided member of size 0, or another outside its struct.
bool has_misplaced_members(const abi::MapArrays& arrays) {
  namespace map = abi::map;
  bool has_members = false;
  bool shows_signs = false;
  for (std::size_t i = 0; i < arrays.count; ++i) {
    const std::uint64_t type = arrays.types[i];
    const auto parent = static_cast<std::size_t>(map::parent_position(type));
    if (parent >= arrays.count) continue;
    has_members = true;
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(arrays.begins[i]) -
                                  reinterpret_cast<std::uintptr_t>(arrays.begins[parent]);
    if (type & map::non_contiguous)
      shows_signs |= arrays.sizes[i] == 0;
    else if (!(type & map::pointer_and_object))
      shows_signs |= offset > static_cast<std::size_t>(arrays.sizes[parent]);
  }
  if (!has_members) return false;
  const int version = clang_version_at(arrays.types);
  return version == 0 ? shows_signs : version < 22;
}

// Clang 23 counts offsets in bytes and ends on {0, element size, 1}. Older ones count them in rows
// and elements, and end on {0, 1, element size}. For bytes, only the compiler's name tells which.
bool has_byte_offsets(std::span<const abi::Dimension> dimensions, const void* caller_data) {
  const abi::Dimension& element = dimensions.back();
  if (element.count != 1 || element.stride != 1) return element.stride == 1;
  const auto outer = dimensions.first(dimensions.size() - 2);
  return std::ranges::any_of(outer, [](const auto& dimension) { return dimension.offset != 0; }) &&
         clang_version_at(caller_data) >= 23;
}

std::size_t size_of(const abi::Dimension& element) { return element.count * element.stride; }

auto invalid_descriptors() {
  return fail(
      "the descriptors of a non-contiguous section are not valid. Clang before 22 misplaces them "
      "when the directive names a member of a struct: update contiguous parts, or use a newer "
      "clang");
}

// The item's size should count the descriptors. Before clang 23, a size that is not a constant is
// left as the bytes of the innermost section. Sizes lie in a loaded object only if all are
// constant.
Result<std::span<const abi::Dimension>> find_dimensions(const abi::MapArrays& arrays,
                                                        std::size_t position) {
  constexpr std::size_t max_count = StridedSection::max_axes + 1;
  const auto* first = static_cast<const abi::Dimension*>(arrays.begins[position]);
  const auto size = static_cast<std::size_t>(arrays.sizes[position]);
  for (std::size_t count = 2; count <= max_count && first[count - 2].stride != 0; ++count) {
    const abi::Dimension& last = first[count - 1];
    if (last.offset != 0 || (last.count != 1 && last.stride != 1)) continue;
    const bool matches_bytes = size == first[count - 2].count * size_of(last);
    if (size == count || (matches_bytes && (size > max_count || !find_loaded_object(arrays.sizes))))
      return std::span(first, count);
  }
  return invalid_descriptors();
}

}  // namespace

Result<StridedSection> decode_strided_section(const abi::MapArrays& arrays, std::size_t position) {
  if (has_misplaced_members(arrays)) return invalid_descriptors();
  const auto dimensions = BATON_TRY(find_dimensions(arrays, position));
  const bool byte_offsets = has_byte_offsets(dimensions, arrays.types);
  const std::size_t element_bytes = size_of(dimensions.back());

  StridedSection section{.run_bytes = element_bytes, .axis_count = dimensions.size() - 1};
  for (std::size_t axis = 0; axis < section.axis_count; ++axis) {
    const auto& [offset, count, stride] = dimensions[axis];
    // The size of a row is not passed. Its stride equals it unless the step is above 1.
    const std::size_t unit = axis + 1 == section.axis_count ? element_bytes : stride;
    section.first += byte_offsets ? offset : offset * unit;
    section.axes[axis] = {count, stride};
  }
  while (section.axis_count > 0 && section.axes[section.axis_count - 1].stride == section.run_bytes)
    section.run_bytes *= section.axes[--section.axis_count].count;
  return section;
}

// The item's base is the struct, and its offsets count from an array whose address is not passed.
// The parent's item runs from the lowest member's first element to the end of the highest's, so the
// section can be found if it is the only one that can be at either end.
Result<std::uintptr_t> locate_strided_member(const abi::MapArrays& arrays, std::size_t position) {
  namespace map = abi::map;
  const auto parent = static_cast<std::size_t>(map::parent_position(arrays.types[position]));
  if (parent >= arrays.count) return fail("a map item is a member of an item that does not exist");
  const auto dimensions = BATON_TRY(find_dimensions(arrays, position));
  const auto lowest = reinterpret_cast<std::uintptr_t>(arrays.begins[parent]);
  const std::uintptr_t end = lowest + arrays.sizes[parent];
  const std::uintptr_t highest = end - size_of(dimensions.back());

  bool is_lowest = true;
  bool is_highest = true;
  for (std::size_t i = 0; i < arrays.count; ++i) {
    const std::uint64_t type = arrays.types[i];
    if (i == position || ((type ^ arrays.types[position]) & map::member_of)) continue;
    const bool is_pointer = type & map::pointer_and_object;
    if (!is_pointer && (type & map::non_contiguous)) is_lowest = is_highest = false;
    const auto begin =
        reinterpret_cast<std::uintptr_t>(is_pointer ? arrays.bases[i] : arrays.begins[i]);
    if (begin <= lowest) is_lowest = false;
    if (begin + (is_pointer ? sizeof(void*) : arrays.sizes[i]) > highest) is_highest = false;
  }
  if (is_lowest) return lowest;
  if (is_highest) return highest;
  return fail(
      "clang does not pass the address of a non-contiguous section that is named with these other "
      "members of its struct: give the section a directive of its own");
}

}  // namespace baton
