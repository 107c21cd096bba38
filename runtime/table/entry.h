// One host range that has storage on a device.
//
// It is read and changed only in a Transaction, with one exception: a construct may read the range
// and the storage of the entries that it holds.
#pragma once

#include "common/memory/block_cache.h"

namespace baton {

class Claim;

struct Entry {
  enum class Origin : std::uint8_t {
    map_clause,
    implied_pointer,  // The base pointer of a mapped section, which no clause named.
    declare_target,   // These two have an infinite reference count.
    associated,
  };

  // When the region that creates an entry copies it back in its own batch.
  enum class CopyBack : std::uint8_t { never, if_last, always };

  // The thread protocol's; docs/architecture.md has the table.
  enum class State : std::uint8_t {
    created,  // Its owner is the construct that made it, and that has not yet retired.
    settled,
    closing,  // It has lost its last reference. Its owner copies it back, and then erases it.
    erased,   // It cannot be found, but some construct still keeps its storage alive.
  };

  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  std::uintptr_t base = 0;  // The base address of the item that was mapped.
  const char* name = nullptr;
  BlockCache::Block storage;  // It has no chunk if it is not the entry's to release.
  Origin origin = Origin::map_clause;
  CopyBack copy_back = CopyBack::never;
  std::uint32_t block_number = 0;  // Equal for entries that one construct has put in one block.

  // Together, these are OpenMP's reference count.
  std::uint32_t data_count = 0;  // From data constructs.
  std::uint32_t region_count = 0;
  std::uint32_t hold_count = 0;  // From data constructs with ompx_hold.

  // The rest is the table's own.
  std::uint32_t keep_alive_count = 0;
  State state = State::settled;
  bool is_shared = false;  // Another construct has used it while it was `created`.
  bool has_attachments = false;
  bool is_remembered = false;
  Claim* owner = nullptr;
  std::uint64_t visit = 0;

  std::size_t size() const { return end - begin; }

  // An empty range counts as inside if its first byte would be.
  bool contains(std::uintptr_t address, std::size_t size) const {
    return address >= begin && address < end && size <= end - address;
  }

  // The address need not lie inside: base pointers often do not.
  std::uintptr_t translate(std::uintptr_t address) const {
    return reinterpret_cast<std::uintptr_t>(storage.address) + (address - begin);
  }

  bool is_permanent() const { return origin >= Origin::declare_target; }
  bool outlasts_regions() const { return data_count > 0 || hold_count > 0 || is_permanent(); }
  bool is_referenced() const { return outlasts_regions() || region_count > 0; }
};

}  // namespace baton
