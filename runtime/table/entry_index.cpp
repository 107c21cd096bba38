#include "runtime/table/entry_index.h"

namespace baton {

Entry* EntryIndex::search(std::uintptr_t address, std::size_t size) {
  // The caller is likely to copy these bytes. In a large table, the two cache misses then overlap.
  __builtin_prefetch(reinterpret_cast<const void*>(address));
  const auto [below, above] = entries_.around(address);
  if (!below || address >= below->value.end)
    return above && above->address - address < size ? above->value.entry : nullptr;
  Entry& entry = *below->value.entry;
  // An entry that only regions refer to will soon go, and would take all the answers with it.
  if (entry.outlasts_regions()) {
    entry.is_remembered = true;
    lookup_for(address) = {address, era_, &entry};
  }
  return &entry;
}

[[gnu::noinline]] Entry* EntryIndex::find_for_pointer(std::uintptr_t address) {
  if (Entry* entry = find(address, 0)) return entry;
  // Without a limit, each pointer to unmapped data might cost a walk through the whole table.
  constexpr int most_searched = 64;
  auto [below, above] = entries_.around(address);
  for (int i = 0; i < most_searched; ++i) {
    if (below && address - below->address > farthest_base_) below = nullptr;
    if (above && above->address - address > farthest_base_) above = nullptr;
    if (!below && !above) break;
    if (below && address <= below->value.entry->base) return below->value.entry;
    if (above && address >= above->value.entry->base) return above->value.entry;
    if (below) below = entries_.around(below->address - 1).at_or_below;
    if (above) above = entries_.around(above->address).above;
  }
  return nullptr;
}

void EntryIndex::erase(Entry& entry) {
  if (entry.is_remembered) ++era_;
  while (entry.has_attachments) {
    const auto* last = attachments_.around(entry.end - 1).at_or_below;
    entry.has_attachments = last && last->address >= entry.begin;
    if (entry.has_attachments) attachments_.erase(last->address);
  }
  entries_.erase(entry.begin);
}

}  // namespace baton
