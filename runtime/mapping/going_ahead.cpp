#include "runtime/mapping/going_ahead.h"

#include "runtime/mapping/rules.h"

namespace baton {
namespace {

constexpr std::uint64_t follows_pointer = abi::map::pointer_and_object | abi::map::attach;

bool has_mapper(const abi::MapArrays& arrays, std::size_t position) {
  return arrays.mappers && arrays.mappers[position];
}

// Null if there is none, or if a region ahead takes it along when it ends.
template <class Find>
Entry* find_lasting(Transaction& table, Find find) {
  Entry* entry = find();
  while (entry && table.unmap_for_region_ahead(*entry)) entry = find();
  return entry;
}

Lateness check_entry(Transaction& table, Entry* entry, Need need) {
  if (!entry) return nullptr;
  // Whether such an entry is still there once those ahead have ended is not yet known.
  if (table.follows_others() && !entry->outlasts_regions())
    return entry->is_referenced() ? late::not_resident : late::busy_mapping;
  return table.can_use_at_once(*entry, need) ? nullptr : late::busy_mapping;
}

// It errs towards yes: an exit may turn out not to be the last.
bool may_copy(const MapItem& item, const Entry* entry, ConstructKind kind) {
  if (item.role != MapItem::Role::map || item.size == 0 || !item.has(abi::map::to | abi::map::from))
    return false;
  const bool enters = kind == ConstructKind::region || kind == ConstructKind::enter_data;
  return !enters || !entry || item.has(abi::map::always);
}

Lateness check_item(Transaction& table, const MapItem& item, ConstructKind kind,
                    bool orders_copies) {
  Entry* entry = find_lasting(table, [&] { return rules::find_entry(table.index(), item); });
  if (table.follows_others() && may_copy(item, entry, kind)) {
    if (!orders_copies) return late::unordered_copies;
    if (table.is_downloaded_ahead(item.begin, item.size)) return late::host_bytes;
  }
  for (const std::uintptr_t end = item.begin + item.size; entry;) {
    if (const Lateness why = check_entry(table, entry, rules::need_of(item, kind))) return why;
    const std::uintptr_t next = entry->end;
    if (end <= next) break;
    entry = find_lasting(table, [&] { return table.index().find(next, end - next); });
  }
  return nullptr;
}

}  // namespace

bool reads_host_pointers(const abi::MapArrays& arrays) {
  for (std::size_t i = 0; i < arrays.count; ++i)
    if ((arrays.types[i] & follows_pointer) || has_mapper(arrays, i)) return true;
  return false;
}

[[gnu::noinline]] Lateness check_host_pointers(Transaction& table, const abi::MapArrays& arrays) {
  for (std::size_t i = 0; i < arrays.count; ++i) {
    // There is no telling what a mapper reads. A Fortran descriptor is more than its pointer.
    const auto slot = reinterpret_cast<std::uintptr_t>(arrays.bases[i]);
    const std::size_t size = arrays.types[i] & abi::map::attach ? arrays.sizes[i] : 0;
    if (has_mapper(arrays, i) ? table.is_downloaded_ahead(0, SIZE_MAX)
                              : (arrays.types[i] & follows_pointer) &&
                                    table.is_downloaded_ahead(slot, std::max(size, sizeof(void*))))
      return late::host_bytes;
  }
  return nullptr;
}

[[gnu::noinline]] Lateness check_entries(Transaction& table, const Clauses& clauses,
                                         bool orders_copies) {
  for (const MapItem& item : clauses.items)
    if (const Lateness why = check_item(table, item, clauses.kind, orders_copies)) return why;
  for (const PointerLink& link : clauses.links) {
    EntryIndex& index = table.index();
    Entry* holder = find_lasting(table, [&] { return index.find(link.slot, 0); });
    if (const Lateness why = check_entry(table, holder, Need::host_bytes)) return why;
    Entry* pointee = find_lasting(table, [&] { return index.find_for_pointer(link.pointee); });
    if (const Lateness why = check_entry(table, pointee, Need::device_bytes)) return why;
  }
  return nullptr;
}

}  // namespace baton
