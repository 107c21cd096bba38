// The part of the protocol for a construct that is queued behind others which have not retired.
// It must see the table as it will be once they have.
#include <algorithm>

#include "runtime/table/transaction.h"

namespace baton {

bool Transaction::is_ahead(const Claim& other) const {
  return other.place_.lane && std::ranges::any_of(ahead_, [&](const LanePlace& last) {
           return last.covers(other.place_);
         });
}

bool Transaction::can_use_at_once(Entry& entry, Need need) {
  require(entry, need);
  const bool has_obstacle = !claim_.obstacles_.empty();
  claim_.obstacles_.clear();
  return !has_obstacle;
}

bool Transaction::is_downloaded_ahead(std::uintptr_t begin, std::size_t size) const {
  return std::ranges::any_of(table_.claims_, [&](const Claim* other) {
    if (!is_ahead(*other)) return false;
    const auto next = std::ranges::upper_bound(other->downloads_, begin, {}, &AddressRange::end);
    return next != other->downloads_.end() && (next->begin <= begin || next->begin - begin < size);
  });
}

bool Transaction::unmap_for_region_ahead(Entry& entry) {
  if (entry.state != Entry::State::created || entry.outlasts_regions() || entry.is_shared ||
      entry.copy_back != Entry::CopyBack::never || !is_ahead(*entry.owner))
    return false;
  for (Claim::Held& held : entry.owner->held_)
    if (held.entry == &entry) held.give_up_reference();
  erase(entry);
  return true;
}

void Transaction::end_references_ahead() {
  constexpr std::uint64_t kept_here = std::uint64_t{1} << static_cast<unsigned>(Visit::keep_alive);
  for (Claim* other : table_.claims_) {
    if (!is_ahead(*other)) continue;
    for (Claim::Held& held : other->held_) {
      const Entry& entry = *held.entry;
      if (entry.visit < table_.visit_ || !(entry.visit & kept_here) || entry.outlasts_regions())
        continue;
      held.give_up_reference();
      other->frees_memory_ = true;
    }
  }
}

void Transaction::take_place(LanePlace place, std::vector<AddressRange> downloads) {
  claim_.place_ = place;
  claim_.downloads_ = std::move(downloads);
}

}  // namespace baton
