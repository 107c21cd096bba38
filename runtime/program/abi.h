// The structures and flags that clang 16 to 23 emit, beyond those that plugins see.
#pragma once

#include "common/base/compiler_abi.h"

namespace baton::abi {

struct SourceLocation {
  std::array<std::int32_t, 4> reserved;
  const char* text;  // ";file;function;line;column;;"
};

struct Entry {
  std::uint64_t zero;
  std::uint16_t version;
  std::uint16_t language;
  std::uint32_t flags;
  void* address;
  const char* name;
  std::uint64_t size;
  std::uint64_t data;
  void* spare;
};

inline constexpr std::uint16_t language_openmp = 1;

namespace map {
inline constexpr std::uint64_t to = 0x1;
inline constexpr std::uint64_t from = 0x2;
inline constexpr std::uint64_t always = 0x4;
inline constexpr std::uint64_t remove = 0x8;               // map(delete: ...)
inline constexpr std::uint64_t pointer_and_object = 0x10;  // The base is the pointer's address.
inline constexpr std::uint64_t kernel_argument = 0x20;
inline constexpr std::uint64_t return_base = 0x40;  // use_device_ptr and use_device_addr.
inline constexpr std::uint64_t is_private = 0x80;
inline constexpr std::uint64_t literal = 0x100;
inline constexpr std::uint64_t implicit = 0x200;
inline constexpr std::uint64_t close = 0x400;
inline constexpr std::uint64_t present = 0x1000;
inline constexpr std::uint64_t hold = 0x2000;
inline constexpr std::uint64_t attach = 0x4000;
inline constexpr std::uint64_t null_if_absent = 0x8000;
inline constexpr std::uint64_t non_contiguous = std::uint64_t{1} << 44;
inline constexpr unsigned member_of_shift = 48;  // Holds the parent's index plus one.
inline constexpr std::uint64_t member_of = std::uint64_t{0xffff} << member_of_shift;

// The index of the item that this one is a member of, or -1.
constexpr std::int32_t parent_position(std::uint64_t type) {
  return static_cast<std::int32_t>(type >> member_of_shift) - 1;
}
inline constexpr std::uint64_t known = 0xf7ff | non_contiguous | member_of;
}  // namespace map

// One dimension of a non-contiguous update.
struct Dimension {
  std::uint64_t offset;
  std::uint64_t count;
  std::uint64_t stride;
};

inline constexpr std::int64_t default_device = -1;  // In calls from compiled code.
inline constexpr int initial_device = -1;           // In calls of omp_* routines.
inline constexpr int invalid_device = -2;

static_assert(sizeof(SourceLocation) == 24 && sizeof(Entry) == 56);

}  // namespace baton::abi
