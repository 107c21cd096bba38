// A construct's map clauses, read from the compiler's arrays, with mappers and strided sections
// expanded. Reading changes nothing, and knows nothing of what is on a device. The result is a
// copy, since a nowait construct outlives the arrays.
#pragma once

#include <span>
#include <vector>

#include "baton/result.h"
#include "common/base/reused_list.h"
#include "runtime/clauses/construct_call.h"

namespace baton {

inline constexpr std::int32_t no_index = -1;

struct MapItem {
  enum class Role : std::uint8_t {
    map,
    lookup,           // Only its device address is wanted: it creates, counts and copies nothing.
    implied_pointer,  // The base pointer of a mapped section, which no clause named.
  };

  std::uintptr_t base;
  std::uintptr_t begin;
  std::size_t size;
  std::uint64_t type;
  const char* name;
  std::int32_t result;  // The kernel argument, or element of `bases`, that gets the device's base.
  Role role;

  bool has(std::uint64_t bits) const { return type & bits; }
};

// Storage that one region has to itself.
struct PrivateItem {
  std::uintptr_t base;
  std::uintptr_t begin;
  std::size_t size;
  const std::byte* value;  // Null if it starts with none.
  std::int32_t argument;
  std::int32_t position;  // In the compiler's arrays.
};

// A pointer whose copy on the device is to refer to its pointee's.
struct PointerLink {
  enum class Kind : std::uint8_t {
    with_object,  // map(s.p[0:n]) until clang 21: attach whenever the value would change.
    attach,       // The same from clang 22: attach only if either side is new.
    attach_always,
    captured,  // A pointer or reference in a lambda: attach if the pointee is present.
  };

  std::uintptr_t slot;
  // The `attach` kinds leave it unread: for a nowait construct, a pointer that is not mapped may be
  // a local variable that has gone.
  std::uintptr_t host_value;
  std::uintptr_t pointee;  // An address in what it points to.
  std::size_t slot_size;   // More than 8 for a Fortran descriptor.
  Kind kind;
  std::int32_t private_owner = no_index;  // The private item that holds the slot, if one does.
};

struct Clauses {
  ConstructKind kind = ConstructKind::region;
  ReusedList<MapItem> items;
  ReusedList<PrivateItem> privates;
  ReusedList<PointerLink> links;

  // A spare slot, then a region's kernel arguments. Those that are passed by value are filled in.
  std::vector<std::uint64_t> argument_slots;
  std::size_t argument_count = 0;

  std::span<std::uint64_t> arguments() { return {argument_slots.data() + 1, argument_count}; }
};

// Appends to lists that must be empty. `always_attaches` gives every attachment `always`.
Result<> read_clauses(ConstructKind kind, const abi::MapArrays& arrays, bool always_attaches,
                      Clauses& clauses);

// The size of the value that the item starts with, if it is firstprivate and not passed by value.
inline std::size_t firstprivate_bytes(const abi::MapArrays& arrays, std::size_t position) {
  namespace map = abi::map;
  const std::uint64_t bits = map::is_private | map::to | map::literal | map::attach;
  const bool has_value = (arrays.types[position] & bits) == (map::is_private | map::to);
  return has_value ? std::max<std::int64_t>(arrays.sizes[position], 0) : 0;
}

// What compiled mappers call, with the handle that they were given.
void push_mapper_component(void* handle, void* base, void* begin, std::int64_t size,
                           std::uint64_t type, const char* name);
std::int64_t mapper_component_count(void* handle);

}  // namespace baton
