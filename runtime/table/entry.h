// One host range that has storage on a device.
//
// Entries are recycled but never freed, so a stale pointer to one may still be read. Without the
// table's lock, a thread may read `begin` and `end` and change `state` by compare-and-swap while
// the entry is open; once it holds the entry it may read `device` and `chunk` too. The store that
// opens an entry publishes those fields. Everything else belongs to the lock.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "common/memory/block_cache.h"

namespace baton {

class InFlight;

// What a construct has on an entry until it retires. The values are units of Entry::state.
enum class Hold : std::uint64_t {
  use = 1,                       // A target region's share of the reference count.
  pin = std::uint64_t{1} << 20,  // Keeps the storage, but not the mapping.
};

struct Entry {
  // An attached pointer. Copies leave its slot alone, on both sides.
  struct Attachment {
    std::uintptr_t slot;
    std::uintptr_t device_value;
  };

  enum class Origin : std::uint8_t {
    map_clause,
    implied_pointer,  // The base pointer of a mapped section, which no clause named.
    declare_target,   // These two have an infinite reference count.
    associated,
  };

  static constexpr std::uint64_t uses_mask = static_cast<std::uint64_t>(Hold::pin) - 1;
  static constexpr std::uint64_t holds_mask = (std::uint64_t{1} << 40) - 1;
  // Open: mapped whatever regions come and go, with no construct still filling it.
  static constexpr std::uint64_t open_bit = std::uint64_t{1} << 40;
  static constexpr std::uint64_t attachments_bit = std::uint64_t{1} << 41;
  static constexpr std::uint64_t generation_unit = std::uint64_t{1} << 42;

  std::atomic<std::uint64_t> state = 0;
  std::atomic<std::uintptr_t> begin = 0;
  std::atomic<std::uintptr_t> end = 0;
  std::byte* device = nullptr;
  BlockCache::Chunk* chunk = nullptr;  // Null if the storage is not the entry's to release.

  std::uintptr_t base = 0;  // The base address of the item that was mapped.
  const char* name = nullptr;
  InFlight* pending = nullptr;    // The construct that is filling the entry, or emptying it.
  std::uint64_t visit = 0;        // See MappingTable::Locked::first_visit.
  std::uint32_t count = 0;        // From data constructs.
  std::uint32_t hold_count = 0;   // From data constructs with ompx_hold.
  std::uint32_t fresh_block = 0;  // Not 0 only in the critical section that creates the entry.
  std::uint32_t permits = 0;      // The bits of those that may cover it; see permit.h.
  Origin origin = Origin::map_clause;
  bool is_closing = false;  // `pending` will erase it.
  bool is_erased = false;
  std::unique_ptr<std::vector<Attachment>> attachments;  // Sorted by slot.
  std::map<std::uintptr_t, Entry>::iterator position;

  std::uintptr_t host_begin() const { return begin.load(std::memory_order_relaxed); }
  std::uintptr_t host_end() const { return end.load(std::memory_order_relaxed); }
  std::size_t size() const { return host_end() - host_begin(); }
  std::uint64_t current_state() const { return state.load(std::memory_order_acquire); }

  // An empty range counts as inside if its first byte would be.
  bool contains(std::uintptr_t address, std::size_t size) const {
    const std::uintptr_t limit = host_end();
    return address >= host_begin() && address < limit && size <= limit - address;
  }

  // The address need not lie inside: base pointers often do not.
  std::uintptr_t translate(std::uintptr_t address) const {
    return reinterpret_cast<std::uintptr_t>(device) + (address - host_begin());
  }

  bool is_permanent() const { return origin >= Origin::declare_target; }
  bool is_anchored() const { return count > 0 || hold_count > 0 || is_permanent(); }
  bool is_referenced() const { return is_anchored() || (current_state() & uses_mask) != 0; }
  bool is_open() const { return current_state() & open_bit; }
  bool has_attachments() const { return current_state() & attachments_bit; }
};

struct Held {
  Entry* entry;
  Hold hold;
};

}  // namespace baton
