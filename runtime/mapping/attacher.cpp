#include "runtime/mapping/attacher.h"

#include <algorithm>
#include <cstring>

namespace baton {
namespace {

using Kind = PointerLink::Kind;

Entry* find_pointee(MappingTable::Locked& table, const PointerLink& link) {
  Entry* entry = table.find_for_pointer(link.pointee);
  return entry && !entry->is_closing ? entry : nullptr;
}

bool should_attach(const PointerLink& link, const Entry& holder, const Entry* pointee,
                   bool is_unified) {
  switch (link.kind) {
    case Kind::with_object:
      return true;
    case Kind::captured:
      return pointee != nullptr;
    case Kind::attach_always:
      return pointee || is_unified;
    case Kind::attach:
      // Under unified memory the pointee has no entry, whose age could tell.
      return pointee ? holder.fresh_block != 0 || pointee->fresh_block != 0 : is_unified;
  }
  return false;
}

}  // namespace

bool Attacher::attach_mapped(Locked& table, const MapItems& clauses, bool is_unified,
                             Holdings& holdings, CopyList& uploads) {
  writes_.clear();
  for (const PointerLink& link : clauses.links) {
    if (link.private_owner != no_index) continue;
    Entry* holder = table.find(link.slot, sizeof(void*));
    if (!holder || !holder->contains(link.slot, sizeof(void*))) continue;
    const Entry* pointee = find_pointee(table, link);
    if (!should_attach(link, *holder, pointee, is_unified)) continue;

    const std::uintptr_t value = pointee ? pointee->translate(link.host_value) : link.host_value;
    const bool is_descriptor = link.slot_size > sizeof(void*);
    const bool has_changed = table.attach(*holder, {link.slot, value});
    if (!has_changed && !is_descriptor && link.kind != Kind::attach_always) continue;
    holdings.hold(table, *holder, Hold::pin);
    holdings.mark_pending(table, *holder);
    writes_.push_back({holder, link.slot});
    if (is_descriptor) uploads.add(*holder, link.slot, link.slot_size);
  }

  // Values are read only now, since two links may name one slot.
  for (auto& [entry, slot, value] : writes_) {
    value = std::ranges::lower_bound(*entry->attachments, slot, {}, &Entry::Attachment::slot)
                ->device_value;
    uploads.add_value(reinterpret_cast<std::byte*>(entry->translate(slot)), &value, sizeof value,
                      CopyList::allocation_of(*entry), entry->fresh_block);
  }
  return !writes_.empty();
}

void Attacher::prepare_privates(Locked& table, const MapItems& clauses) {
  private_sources_.clear();
  for (const PrivateItem& item : clauses.privates)
    private_sources_.push_back(reinterpret_cast<std::byte*>(item.begin));

  std::size_t room = 0;
  for (const PointerLink& link : clauses.links)
    if (link.private_owner != no_index) room += clauses.privates[link.private_owner].size;
  patched_.clear();
  patched_.reserve(room);

  for (const PointerLink& link : clauses.links) {
    if (link.private_owner == no_index) continue;
    const PrivateItem& owner = clauses.privates[link.private_owner];
    const Entry* pointee = find_pointee(table, link);
    const std::size_t offset = link.slot - owner.begin;
    if (!pointee || offset >= owner.size || owner.size - offset < sizeof(void*)) continue;
    std::byte*& source = private_sources_[link.private_owner];
    if (source == reinterpret_cast<std::byte*>(owner.begin))
      source = &*patched_.insert(patched_.end(), source, source + owner.size);
    const std::uintptr_t value = pointee->translate(link.host_value);
    std::memcpy(source + offset, &value, sizeof value);
  }
}

}  // namespace baton
