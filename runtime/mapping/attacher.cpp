#include "runtime/mapping/attacher.h"

#include <cstring>

namespace baton {

Attacher::Link Attacher::find_ends(EntryIndex& index, const PointerLink& clause) {
  Entry* holder = clause.private_owner == no_index ? index.find(clause.slot, 0) : nullptr;
  return {&clause, holder && holder->contains(clause.slot, sizeof(void*)) ? holder : nullptr,
          index.find_for_pointer(clause.pointee)};
}

// A copy-back that was listed before the pointer was attached would take its value to the host.
void Attacher::require_entries(Transaction& table, const Clauses& clauses) {
  for (const PointerLink& clause : clauses.links) {
    table.index().attachments().prefetch(clause.slot);
    const Link link = find_ends(table.index(), clause);
    if (link.holder) table.require(*link.holder, Need::host_bytes);
    if (link.pointee) table.require(*link.pointee, Need::device_bytes);
  }
}

void Attacher::hold_entries(Transaction& table, const Clauses& clauses) {
  for (const PointerLink& clause : clauses.links) {
    const Link& link = links_.push_back(find_ends(table.index(), clause));
    for (Entry* entry : {link.holder, link.pointee})
      if (entry) table.hold(*entry, Hold::keep_alive);
  }
}

bool Attacher::should_attach(const Transaction& table, const Link& link, bool is_unified) {
  // Another thread may have unmapped a holder that this construct does not refer to.
  if (!link.holder || link.holder->state >= Entry::State::closing) return false;
  switch (link.clause->kind) {
    case PointerLink::Kind::with_object:
      return true;
    case PointerLink::Kind::captured:
      return link.pointee != nullptr;
    case PointerLink::Kind::attach_always:
      return link.pointee || is_unified;
    case PointerLink::Kind::attach:
      // Under unified memory the pointee has no entry, whose age could tell.
      if (!link.pointee) return is_unified;
      return table.is_created_here(*link.holder) || table.is_created_here(*link.pointee);
  }
  return false;
}

void Attacher::attach_mapped(Transaction& table, bool is_unified, CopyList& uploads) {
  for (Link& link : links_) {
    const PointerLink& clause = *link.clause;
    std::uintptr_t host_value = clause.host_value;
    if (link.holder && (clause.kind == PointerLink::Kind::attach ||
                        clause.kind == PointerLink::Kind::attach_always))
      std::memcpy(&host_value, reinterpret_cast<const void*>(clause.slot), sizeof host_value);
    link.device_value = link.pointee ? link.pointee->translate(host_value) : host_value;
    if (!should_attach(table, link, is_unified)) continue;
    const bool is_descriptor = clause.slot_size > sizeof(void*);
    link.is_uploaded = table.attach(*link.holder, clause.slot, link.device_value) ||
                       is_descriptor || clause.kind == PointerLink::Kind::attach_always;
    if (is_descriptor) uploads.add(table, *link.holder, clause.slot, clause.slot_size);
  }
  for (Link& link : links_) {
    if (!link.is_uploaded) continue;
    // Of two links that name one slot, the later has won.
    const std::uintptr_t slot = link.clause->slot;
    link.device_value = table.index().attachments().around(slot).at_or_below->value.device_value;
    uploads.add_value(table, *link.holder, slot, std::as_bytes(std::span(&link.device_value, 1)));
  }
}

[[gnu::noinline]] std::span<const std::byte> Attacher::private_bytes(const Clauses& clauses,
                                                                     std::size_t index) {
  const PrivateItem& item = clauses.privates[index];
  std::span bytes(item.value, item.size);
  for (const Link& link : links_) {
    const std::size_t offset = link.clause->slot - item.begin;
    if (std::cmp_not_equal(link.clause->private_owner, index) || !link.pointee ||
        offset >= item.size || item.size - offset < sizeof(void*))
      continue;
    while (translated_privates_.size() <= index) translated_privates_.emplace_back();
    ReusedList<std::byte>& copy = translated_privates_[index];
    if (copy.empty()) copy.append(bytes);
    std::memcpy(&copy[offset], &link.device_value, sizeof(void*));
    bytes = copy;
  }
  return bytes;
}

void Attacher::clear() {
  if (links_.empty()) return;
  links_.clear();
  for (ReusedList<std::byte>& copy : translated_privates_) copy.clear();
}

}  // namespace baton
