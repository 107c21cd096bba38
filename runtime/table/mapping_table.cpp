#include "runtime/table/mapping_table.h"

#include <algorithm>

namespace baton {
namespace {

// Only the holder of the lock writes a closed entry's state, which spares the atomic operation.
void add_to_state(Entry& entry, std::uint64_t amount) {
  const std::uint64_t state = entry.current_state();
  if (state & Entry::open_bit) {
    entry.state.fetch_add(amount, std::memory_order_acq_rel);
  } else {
    entry.state.store(state + amount, std::memory_order_release);
  }
}

}  // namespace

void MappingTable::park(InFlight& construct) {
  construct.is_parked_ = true;
  if (waiters_ == 0) return;
  const std::lock_guard lock(mutex_);
  progress_.notify_all();
}

void MappingTable::forget_waiters() {
  std::construct_at(&progress_);
  waiters_ = 0;
}

Entry* MappingTable::Locked::find(std::uintptr_t address, std::size_t size) {
  Entries& entries = table_.entries_;
  const auto after = entries.upper_bound(address);
  if (after != entries.begin())
    if (Entry& before = std::prev(after)->second; address < before.host_end()) return &before;
  return after != entries.end() && after->first - address < size ? &after->second : nullptr;
}

Entry* MappingTable::Locked::find_for_pointer(std::uintptr_t address) {
  Entries& entries = table_.entries_;
  const auto after = entries.upper_bound(address);
  if (after != entries.begin())
    if (Entry& before = std::prev(after)->second;
        address < before.host_end() || address <= before.base)
      return &before;
  return after != entries.end() && address >= after->second.base ? &after->second : nullptr;
}

Entry& MappingTable::Locked::insert(const NewEntry& fields) {
  ++table_.version_;
  Entries::iterator position;
  if (table_.spare_nodes_.empty()) {
    position = table_.entries_.try_emplace(fields.begin).first;
  } else {
    table_.spare_nodes_.back().key() = fields.begin;
    position = table_.entries_.insert(std::move(table_.spare_nodes_.back())).position;
    table_.spare_nodes_.pop_back();
  }
  Entry& entry = position->second;
  entry.begin.store(fields.begin, std::memory_order_relaxed);
  entry.end.store(fields.end, std::memory_order_relaxed);
  entry.device = fields.storage.address;
  entry.chunk = fields.storage.chunk;
  entry.base = fields.base;
  entry.name = fields.name;
  entry.pending = nullptr;
  entry.visit = 0;
  entry.count = entry.hold_count = entry.fresh_block = 0;
  entry.origin = fields.origin;
  entry.is_closing = entry.is_erased = false;
  entry.position = position;
  return entry;
}

[[gnu::noinline]] void MappingTable::Locked::enter_reservation() {
  InFlight& region = *std::exchange(table_.reserver_, nullptr);
  announce(region);
  for (NewEntry& fields : table_.reserved_) {
    fields.entry = &insert(fields);
    fields.entry->pending = &region;
    hold(*fields.entry, Hold::use);
  }
}

void MappingTable::Locked::erase(Entry& entry) {
  ++table_.version_;
  entry.is_erased = true;
  entry.pending = nullptr;
  auto node = table_.entries_.extract(entry.position);
  if (entry.current_state() & Entry::holds_mask) {
    table_.erased_but_pinned_.push_back(std::move(node));
  } else {
    recycle(std::move(node));
  }
}

void MappingTable::Locked::revoke(Entry& entry) {
  entry.count = entry.hold_count = 0;
  entry.origin = Entry::Origin::map_clause;
  update_openness(entry);
  if (!entry.is_referenced() && !entry.is_closing) erase(entry);
}

void MappingTable::Locked::recycle(Entries::node_type node) {
  Entry& entry = node.mapped();
  if (entry.chunk) table_.memory_.release({entry.device, entry.chunk});
  if (entry.attachments) entry.attachments->clear();
  const std::uint64_t generation = entry.current_state() & ~(Entry::generation_unit - 1);
  entry.state.store(generation + Entry::generation_unit, std::memory_order_release);
  table_.spare_nodes_.push_back(std::move(node));
}

void MappingTable::Locked::update_openness(Entry& entry) {
  const bool should_be_open = entry.is_anchored() && !entry.pending && !entry.is_erased;
  if (should_be_open == entry.is_open()) return;
  if (entry.permits != 0) revoke_permits(std::exchange(entry.permits, 0));
  add_to_state(entry, should_be_open ? Entry::open_bit : -Entry::open_bit);
}

Permit::Term MappingTable::Locked::grant(Permit& permit, std::span<const Held> holds) {
  if (!permit.is_valid(permit.term_)) {
    if (permit.bit_ == 0) permit.bit_ = 1U << table_.next_permit_bit_++ % 32;
    table_.permits_.push_back(&permit);
    ++permit.term_;
    permit.state_.store(&permit, std::memory_order_relaxed);
  }
  for (const Held& held : holds) held.entry->permits |= permit.bit_;
  return permit.term_;
}

[[gnu::noinline]] void MappingTable::Locked::revoke_permits(std::uint32_t bits) {
  std::erase_if(table_.permits_, [&](Permit* permit) {
    if (!(permit->bit_ & bits)) return false;
    if (const void* state = permit->state_.exchange(nullptr, std::memory_order_acq_rel);
        state != permit)
      for (const Held& held : *static_cast<const Permit::Holds*>(state))
        hold(*held.entry, held.hold);
    return true;
  });
}

void MappingTable::Locked::hold(Entry& entry, Hold hold) {
  add_to_state(entry, static_cast<std::uint64_t>(hold));
}

void MappingTable::Locked::release(Entry& entry, Hold hold) {
  add_to_state(entry, -static_cast<std::uint64_t>(hold));
  if (!entry.is_erased || (entry.current_state() & Entry::holds_mask)) return;
  auto& erased = table_.erased_but_pinned_;
  const auto node =
      std::ranges::find_if(erased, [&](const auto& other) { return &other.mapped() == &entry; });
  recycle(std::move(*node));
  erased.erase(node);
}

void MappingTable::Locked::add_hint(std::uintptr_t address, Entry& entry) {
  if (!entry.is_anchored() || !entry.contains(address, 0)) return;
  HintSet& hints = table_.hints_for(address);
  auto* way = std::ranges::find(hints, address, [](Hint& hint) { return hint.address.load(); });
  if (way == hints.end())
    way = std::ranges::find_if(hints, [](Hint& hint) {
      const Entry* named = hint.entry;
      return !named || named->is_erased || !named->contains(hint.address, 0);
    });
  if (way == hints.end()) way = &hints[table_.next_victim_++ % hints.size()];
  // A needless store would take the cache line from every thread that reads it.
  if (way->entry == &entry && way->address == address) return;
  way->entry.store(&entry, std::memory_order_release);
  way->address.store(address, std::memory_order_relaxed);
}

bool MappingTable::Locked::attach(Entry& entry, Entry::Attachment attachment) {
  if (!entry.attachments) entry.attachments = std::make_unique<std::vector<Entry::Attachment>>();
  if (!entry.has_attachments()) add_to_state(entry, Entry::attachments_bit);
  auto& all = *entry.attachments;
  const auto at = std::ranges::lower_bound(all, attachment.slot, {}, &Entry::Attachment::slot);
  if (at == all.end() || at->slot != attachment.slot) {
    all.insert(at, attachment);
  } else if (std::exchange(at->device_value, attachment.device_value) == attachment.device_value) {
    return false;
  }
  if (entry.permits != 0) revoke_permits(std::exchange(entry.permits, 0));
  return true;
}

bool MappingTable::Locked::first_visit(Entry& entry, Visit purpose) {
  if (entry.visit < table_.visit_) entry.visit = table_.visit_;
  const std::uint64_t bit = std::uint64_t{1} << static_cast<unsigned>(purpose);
  return !(std::exchange(entry.visit, entry.visit | bit) & bit);
}

void MappingTable::Locked::announce(InFlight& construct) {
  ++construct.serial_;
  table_.announced_.push_back(&construct);
}

void MappingTable::Locked::withdraw(InFlight& construct) {
  ++construct.serial_;
  auto& announced = table_.announced_;
  *std::ranges::find(announced, &construct) = announced.back();
  announced.pop_back();
  if (table_.waiters_ > 0) table_.progress_.notify_all();
}

[[gnu::noinline]] void MappingTable::Locked::wait_for(InFlight::Ticket ticket) {
  ++table_.waiters_;
  while (ticket.construct->serial_ == ticket.serial) {
    if (ticket.construct->try_unpark()) {
      lock_.unlock();
      ticket.construct->wait_and_retire();
      lock_.lock();
    } else {
      table_.progress_.wait(lock_);
    }
  }
  --table_.waiters_;
  on_locking();
}

[[gnu::noinline]] bool MappingTable::Locked::wait_for_all_announced() {
  std::vector<InFlight::Ticket> tickets;
  tickets.reserve(table_.announced_.size());
  for (InFlight* construct : table_.announced_) tickets.push_back(ticket(*construct));
  for (const auto& each : tickets) wait_for(each);
  return !tickets.empty();
}

void MappingTable::Locked::abandon_constructs() {
  revoke_permits(UINT32_MAX);
  while (!table_.announced_.empty()) withdraw(*table_.announced_.back());
  for_each([&](Entry& entry) {
    entry.state &= ~Entry::holds_mask;
    entry.pending = nullptr;
    update_openness(entry);
    if (!entry.is_anchored()) erase(entry);
  });
}

}  // namespace baton
