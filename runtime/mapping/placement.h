// Where a map item lies on the device.
#pragma once

#include "runtime/clauses/clauses.h"
#include "runtime/table/entry.h"

namespace baton {

// An item that reaches over several entries, as one of an update may, has a placement in each.
struct Placement {
  const MapItem* item;
  Entry* entry;         // Null if the item is not on the device.
  bool is_new = false;  // This construct has created the entry.

  // Whether the item asks for a copy in this direction, should the rules call for one.
  bool asks_for(std::uint64_t direction) const {
    return entry && item->role == MapItem::Role::map && item->has(direction);
  }

  // What is not mapped keeps its host value (OpenMP 5.2, 5.8.6).
  std::uintptr_t device_base() const {
    if (entry) return entry->translate(item->base);
    return item->has(abi::map::null_if_absent) && item->size == 0 ? 0 : item->base;
  }
};

}  // namespace baton
