// OpenMP's rules for map clauses (5.2, 5.8.3) and for target update (13.9).
//
// All of a construct's items are resolved together, so that their order does not matter and each
// entry's count moves once. The rules say what they need of an entry; what that means among threads
// is the transaction's business. With unified memory, only `close` items get storage.
#pragma once

#include "runtime/clauses/clauses.h"
#include "runtime/mapping/copy_list.h"

namespace baton {

// Where a map item lies on the device. An item that reaches over several entries, as one of an
// update may, has a placement in each.
struct Placement {
  const MapItem* item;
  Entry* entry;         // Null if the item is not on the device.
  bool is_new = false;  // This construct has created the entry.

  // Whether the item asks for a copy in this direction, should the rules call for one.
  bool asks_for(std::uint64_t direction) const {
    return item->has(direction) && entry && item->role == MapItem::Role::map;
  }

  // What is not mapped keeps its host value (OpenMP 5.2, 5.8.6).
  std::uintptr_t device_base() const {
    if (entry) return entry->translate(item->base);
    return item->has(abi::map::null_if_absent) && item->size == 0 ? 0 : item->base;
  }
};

namespace rules {

using Placements = ReusedList<Placement>;

// The entry that an item stands for, or null; and what a construct is going to do with that.
Entry* find_entry(EntryIndex& index, const MapItem& item);
Need need_of(const MapItem& item, ConstructKind kind);

// The start of a region, or a data construct that maps. In this order:

// Gives each item a placement. `absent` gets those that need an entry. Changes nothing.
Result<> find_for_mapping(Transaction& table, const Clauses& clauses, bool is_unified,
                          Placements& placements, ReusedList<Placement*>& absent);

// Entries for the absent items, in address order and as yet without storage.
struct NewEntry {
  Entry* entry;
  std::uint64_t type;  // The map types of all its items.
};
void create_entries(Transaction& table, std::span<Placement*> absent, Placements& placements,
                    ReusedList<NewEntry>& created);

void add_references(Transaction& table, ConstructKind kind, const Placements& placements);

// Once the new entries have storage. A region's downloads assume that it will be the last to refer
// to the entries that it has created.
void list_mapping_copies(Transaction& table, ConstructKind kind, const Placements& placements,
                         CopyLists& copies);

// The end of a region, once its references have been dropped: the downloads that are due and were
// not foreseen, because another construct has shared the entry.
void list_late_downloads(Transaction& table, const Placements& placements, CopyLists& copies);

// A data construct that unmaps, or an update. The first changes nothing; then comes one of the two.
Result<> find_existing(Transaction& table, const Clauses& clauses, bool is_unified,
                       Placements& placements);
void unmap(Transaction& table, const Placements& placements, CopyLists& copies);
void update(Transaction& table, const Placements& placements, CopyLists& copies);

}  // namespace rules
}  // namespace baton
