// A construct's map clauses, decoded from the compiler's arrays with mappers and strided sections
// expanded. It copies all that it needs, since a nowait construct outlives the arrays.
#pragma once

#include <cstring>
#include <vector>

#include "baton/result.h"
#include "runtime/program/abi.h"
#include "runtime/table/entry.h"

namespace baton {

enum class ConstructKind : std::uint8_t { region, enter_data, exit_data, update };

inline constexpr std::int32_t no_index = -1;

struct MapItem {
  enum class Role : std::uint8_t {
    map,
    lookup,           // Only its device address is wanted: it creates, counts and copies nothing.
    implied_pointer,  // See Entry::Origin.
  };

  std::uintptr_t base;
  std::uintptr_t begin;
  std::size_t size;
  std::uint64_t type;
  const char* name;
  Entry* entry;         // Set by the mapping; stays null if the item is not on the device.
  std::int32_t result;  // The kernel argument, or element of `bases`, that gets the device's base.
  Role role;
  bool is_new = false;  // Set by the mapping: this construct created the entry.

  bool has(std::uint64_t bits) const { return type & bits; }

  // What is not mapped keeps its host value (OpenMP 5.2, 5.8.6).
  std::uintptr_t device_base() const {
    return entry ? entry->translate(base) : has(abi::map::null_if_absent) && size == 0 ? 0 : base;
  }
};

// Storage that one region has to itself.
struct PrivateItem {
  std::uintptr_t base;
  std::uintptr_t begin;
  std::size_t size;
  bool is_initialized;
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
  std::uintptr_t host_value;
  std::uintptr_t pointee;  // An address in what it points to.
  std::size_t slot_size;   // More than 8 for a Fortran descriptor.
  Kind kind;
  std::int32_t private_owner = no_index;  // The private item that holds the slot, if one does.

  // False if decoding would now read something else from the slot.
  bool has_its_value() const {
    return std::memcmp(reinterpret_cast<const void*>(slot), &host_value, sizeof host_value) == 0;
  }
};

struct MapItems {
  std::vector<MapItem> items;
  std::vector<PrivateItem> privates;
  std::vector<PointerLink> links;

  // A region's kernel arguments go to `arguments`, which has room for one per array element:
  // literals by value, the rest to be filled in once mapped. Returns how many there are.
  Result<std::size_t> decode(ConstructKind kind, const abi::MapArrays& arrays,
                             std::uint64_t* arguments = nullptr);

  // Fills in the arguments that are mapped items, once they have been mapped.
  void store_device_bases(std::span<std::uint64_t> arguments) const {
    for (const MapItem& item : items)
      if (item.result != no_index) arguments[item.result] = item.device_base();
  }
};

inline bool is_passed_by_value(std::uint64_t type) {
  constexpr std::uint64_t by_value = abi::map::literal | abi::map::kernel_argument;
  return (type & (by_value | ~abi::map::known)) == by_value;
}

// What compiled mappers call, with the handle that they were given.
void push_mapper_component(void* handle, void* base, void* begin, std::int64_t size,
                           std::uint64_t type, const char* name);
std::int64_t mapper_component_count(void* handle);

}  // namespace baton
