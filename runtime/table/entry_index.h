// A device's entries, and the pointers that are attached in them, by host address. It knows nothing
// of threads.
#pragma once

#include "runtime/table/address_map.h"
#include "runtime/table/entry.h"

namespace baton {

// The device's copy of a pointer that has been attached. Copies leave its slot alone, both ways.
struct Attachment {
  std::uintptr_t device_value;
  bool has_landed;  // Until then, every construct that asks for it uploads the value.
};

class EntryIndex {
 public:
  // The lowest entry that shares a byte with the range; for an empty range, with its first byte.
  Entry* find(std::uintptr_t address, std::size_t size) {
    const Lookup& lookup = lookup_for(address);
    if (lookup.address == address && lookup.era == era_) return lookup.entry;
    return search(address, size);
  }

  // The entry that a pointer refers to: the one around it, or else one nearby whose base address
  // it lies up to (OpenMP 5.2, 5.8.6, the extended address range).
  Entry* find_for_pointer(std::uintptr_t address);

  // The range must be free.
  void insert(Entry& entry) {
    entries_.insert(entry.begin, {&entry, entry.end});
    if (entry.base != entry.begin)
      farthest_base_ = std::max(
          farthest_base_, std::max(entry.base, entry.begin) - std::min(entry.base, entry.begin));
  }

  // Its attachments go too.
  void erase(Entry& entry);

  // In address order. The visitor may erase the entry that it is given.
  template <class Visitor>
  void for_each(const Visitor& visit) {
    for (auto* next = entries_.around(0).above; next;) {
      const std::uintptr_t address = next->address;
      visit(*next->value.entry);
      next = entries_.around(address).above;
    }
  }

  // By the address of the host's pointer.
  AddressMap<Attachment>& attachments() { return attachments_; }

 private:
  // With the end at hand, a search need not fetch an entry only to find that it is the wrong one.
  struct Listed {
    Entry* entry;
    std::uintptr_t end;
  };

  // A repeated construct over present data asks for the same addresses
  // again and again, so the answers are remembered until one of those entries goes.
  struct Lookup {
    std::uintptr_t address = 0;
    std::uint64_t era = 0;
    Entry* entry = nullptr;
  };
  static constexpr unsigned lookup_bits = 10;

  Lookup& lookup_for(std::uintptr_t address) {
    return lookups_[(address * 0x9e3779b97f4a7c15) >> (64 - lookup_bits)];
  }

  Entry* search(std::uintptr_t address, std::size_t size);

  AddressMap<Listed> entries_;
  AddressMap<Attachment> attachments_;
  std::size_t farthest_base_ = 0;  // From its entry's start, of any entry so far.
  std::uint64_t era_ = 1;
  std::array<Lookup, 1 << lookup_bits> lookups_;
};

}  // namespace baton
