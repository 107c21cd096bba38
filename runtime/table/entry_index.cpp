#include "runtime/table/entry_index.h"

namespace baton {

Entry* EntryIndex::search(std::uintptr_t address, std::size_t size) {
  const auto [below, above] = entries_.around(address);
  if (!below || address >= below->value->end)
    return above && above->address - address < size ? above->value : nullptr;
  Entry& entry = *below->value;
  // An entry that only regions refer to will soon go, and would take all the answers with it.
  if (entry.outlasts_regions()) {
    entry.is_remembered = true;
    lookup_for(address) = {address, era_, &entry};
  }
  return &entry;
}

Entry* EntryIndex::find_for_pointer(std::uintptr_t address) {
  if (Entry* entry = find(address, 0)) return entry;
  const auto [below, above] = entries_.around(address);
  if (below && address <= below->value->base) return below->value;
  return above && address >= above->value->base ? above->value : nullptr;
}

Entry& EntryIndex::insert(std::unique_ptr<Entry> entry) {
  Entry& inserted = *entry;
  entries_.insert(inserted.begin, entry.release());
  return inserted;
}

std::unique_ptr<Entry> EntryIndex::extract(Entry& entry) {
  if (entry.is_remembered) ++era_;
  while (entry.has_attachments) {
    const auto* last = attachments_.around(entry.end - 1).at_or_below;
    entry.has_attachments = last && last->address >= entry.begin;
    if (entry.has_attachments) attachments_.extract(last->address);
  }
  return std::unique_ptr<Entry>(entries_.extract(entry.begin));
}

}  // namespace baton
