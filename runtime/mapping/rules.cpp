#include "runtime/mapping/rules.h"

#include <algorithm>

#include "runtime/program/source_text.h"

namespace baton::rules {
namespace {

namespace map = abi::map;
using Role = MapItem::Role;

[[gnu::cold]] Failure not_present(const MapItem& item) {
  return fail("{} is not on the device, though its clause says `present`; map it first",
              describe_range(item.name, item.begin, item.size));
}

[[gnu::cold]] Failure overlap(const MapItem& item, const Entry& entry) {
  return fail(
      "{} overlaps {}, which is already mapped. A map must lie inside an earlier one or apart from "
      "it: map the whole range first, or unmap the earlier part",
      describe_range(item.name, item.begin, item.size),
      describe_range(entry.name, entry.begin, entry.size()));
}

// Which count a data construct moves for this item, if any.
std::uint32_t* count_for(const MapItem& item, Entry& entry) {
  const bool holds_association = entry.origin == Entry::Origin::associated && item.has(map::hold);
  if (entry.is_permanent() && !holds_association) return nullptr;
  if (item.role == Role::lookup ||
      (item.role == Role::implied_pointer && entry.origin != Entry::Origin::implied_pointer))
    return nullptr;
  return item.has(map::hold) ? &entry.hold_count : &entry.data_count;
}

Visit count_visit(const MapItem& item) {
  return item.has(map::hold) ? Visit::hold_count : Visit::data_count;
}

void add_copy(Transaction& table, CopyList& list, const Placement& placement) {
  list.add(table, *placement.entry, placement.item->begin, placement.item->size);
}

void add_download(Transaction& table, CopyLists& copies, const Placement& placement) {
  if (placement.item->has(map::implicit)) copies.downloads.expect_constants();
  add_copy(table, copies.downloads, placement);
}

}  // namespace

Entry* find_entry(EntryIndex& index, const MapItem& item) {
  Entry* entry = index.find(item.begin, item.size);
  return entry || item.role != Role::lookup ? entry : index.find_for_pointer(item.begin);
}

Need need_of(const MapItem& item, ConstructKind kind) {
  // After `enter data`, the program may write the host's copy and count on no copy-back.
  const bool concerns_host =
      kind == ConstructKind::enter_data ||
      (item.has(map::from) && (kind == ConstructKind::update || item.has(map::always)));
  return concerns_host ? Need::host_bytes : Need::device_bytes;
}

Result<> find_for_mapping(Transaction& table, const Clauses& clauses, bool is_unified,
                          Placements& placements, ReusedList<Placement*>& absent) {
  placements.clear();
  placements.reserve(clauses.items.size());
  absent.clear();
  for (const MapItem& item : clauses.items) {
    Entry* entry = find_entry(table.index(), item);
    Placement& placement = placements.push_back({&item, entry});
    if (entry) {
      table.require(*entry, need_of(item, clauses.kind));
      // An implicit map settles for the part that is present.
      if (item.role == Role::map && !entry->contains(item.begin, item.size) &&
          !item.has(map::implicit))
        return overlap(item, *entry);
    } else if (!is_unified || item.has(map::close)) {
      if (item.has(map::present)) return not_present(item);
      if (item.role != Role::lookup && item.size > 0) absent.push_back(&placement);
    }
  }
  return {};
}

// Items that overlap become one entry, which is named after the largest that starts it.
[[gnu::noinline, gnu::flatten]] void create_entries(Transaction& table,
                                                    std::span<Placement*> absent,
                                                    Placements& placements,
                                                    ReusedList<NewEntry>& created) {
  const auto by_begin = [](const Placement* placement) { return placement->item->begin; };
  if (!std::ranges::is_sorted(absent, {}, by_begin)) std::ranges::sort(absent, {}, by_begin);
  for (auto first = absent.begin(), next = first; first != absent.end(); first = next) {
    const MapItem* leader = (*first)->item;
    std::uintptr_t end = leader->begin + leader->size;
    std::uint64_t type = leader->type;
    for (++next; next != absent.end() && by_begin(*next) < end; ++next) {
      const MapItem& item = *(*next)->item;
      end = std::max(end, item.begin + item.size);
      type |= item.type;
      if (item.begin == leader->begin && item.role == Role::map &&
          (leader->role != Role::map || item.size > leader->size))
        leader = &item;
    }
    Entry& entry = table.create(leader->base, leader->begin, end);
    entry.name = leader->name;
    if (leader->role != Role::map) entry.origin = Entry::Origin::implied_pointer;
    created.push_back({&entry, type});
    for (Placement* placement : std::span(first, next))
      *placement = {placement->item, &entry, true};
  }

  // Pointers and empty sections may refer to what has just been created.
  if (absent.size() == placements.size()) return;
  for (Placement& placement : placements) {
    if (placement.entry && placement.entry->contains(placement.item->begin, 0)) continue;
    Entry* entry = find_entry(table.index(), *placement.item);
    if (entry && table.is_created_here(*entry)) placement = {placement.item, entry, true};
  }
}

// A pointer that a region merely uses does not keep its pointee mapped.
void add_references(Transaction& table, ConstructKind kind, const Placements& placements) {
  for (const auto& [item, entry, is_new] : placements) {
    if (!entry) continue;
    const bool is_region = kind == ConstructKind::region;
    table.hold(*entry, is_region && item->role == Role::map ? Hold::reference : Hold::keep_alive);
    if (is_region) continue;
    std::uint32_t* count = count_for(*item, *entry);
    if (count && table.first_visit(*entry, count_visit(*item))) ++*count;
  }
}

void list_mapping_copies(Transaction& table, ConstructKind kind, const Placements& placements,
                         CopyLists& copies) {
  for (const Placement& placement : placements) {
    const bool is_always = placement.item->has(map::always);
    if (!placement.is_new && !is_always) continue;
    if (placement.asks_for(map::to)) add_copy(table, copies.uploads, placement);
    if (!placement.asks_for(map::from) || kind != ConstructKind::region) continue;
    add_download(table, copies, placement);
    if (placement.is_new)
      placement.entry->copy_back =
          std::max(placement.entry->copy_back,
                   is_always ? Entry::CopyBack::always : Entry::CopyBack::if_last);
  }
}

void list_late_downloads(Transaction& table, const Placements& placements, CopyLists& copies) {
  for (const Placement& placement : placements)
    if (placement.asks_for(map::from) && table.is_closing_here(*placement.entry) &&
        (!placement.is_new || placement.entry->is_shared))
      add_download(table, copies, placement);
}

// An item that reaches past its entry acts on whatever is present of it.
Result<> find_existing(Transaction& table, const Clauses& clauses, bool is_unified,
                       Placements& placements) {
  placements.clear();
  for (const MapItem& item : clauses.items) {
    Entry* entry = table.index().find(item.begin, item.size);
    const bool is_present =
        entry && (item.role == Role::lookup || entry->contains(item.begin, item.size));
    placements.push_back({&item, entry});
    for (const std::uintptr_t end = item.begin + item.size; entry;) {
      table.require(*entry, need_of(item, clauses.kind));
      if (item.role != Role::map || end <= entry->end) break;
      entry = table.index().find(entry->end, end - entry->end);
      if (entry) placements.push_back({&item, entry});
    }
    if (item.has(map::present) && !is_present && !is_unified) return not_present(item);
  }
  return {};
}

void unmap(Transaction& table, const Placements& placements, CopyLists& copies) {
  for (const auto& [item, entry, is_new] : placements) {
    std::uint32_t* count = entry ? count_for(*item, *entry) : nullptr;
    if (!count) continue;
    if (item->has(map::remove)) {
      *count = 0;
    } else if (table.first_visit(*entry, count_visit(*item)) && *count > 0) {
      --*count;
    }
  }
  if (table.follows_others()) {
    // Kernels ahead may still be using the storage, even some that reach it only by a pointer.
    for (const Placement& placement : placements)
      if (placement.entry) table.hold(*placement.entry, Hold::keep_alive);
    table.end_references_ahead();
  }
  for (const Placement& placement : placements) {
    if (!placement.entry) continue;
    const bool is_last = !placement.entry->is_referenced();
    if (is_last) table.close(*placement.entry);
    if (!placement.asks_for(map::from) || !(is_last || placement.item->has(map::always))) continue;
    add_download(table, copies, placement);
    if (!is_last) table.hold(*placement.entry, Hold::keep_alive);
  }
}

// An update counts no reference, so it never swallows another construct's copy-back.
void update(Transaction& table, const Placements& placements, CopyLists& copies) {
  for (const Placement& placement : placements) {
    if (placement.entry) table.hold(*placement.entry, Hold::keep_alive);
    if (placement.asks_for(map::to)) add_copy(table, copies.uploads, placement);
    if (placement.asks_for(map::from)) add_download(table, copies, placement);
  }
}

}  // namespace baton::rules
