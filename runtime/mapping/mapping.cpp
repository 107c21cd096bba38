#include "runtime/mapping/mapping.h"

#include <algorithm>

#include "runtime/program/source_text.h"

namespace baton {
namespace {

namespace map = abi::map;
using Role = MapItem::Role;

// Each item takes a hold of its own without the lock, and an entry has room for a million holds.
constexpr std::size_t max_items_without_lock = 1024;

constexpr int max_waits_for_memory = 64;

[[gnu::noinline]] Failure not_present(const MapItem& item) {
  return fail("{} is not on the device, though its clause says `present`; map it first",
              describe_range(item.name, item.begin, item.size));
}

[[gnu::noinline]] Failure overlap(const MapItem& item, const Entry& entry) {
  return fail(
      "{} overlaps {}, which is already mapped. A map must lie inside an earlier one or apart from "
      "it: map the whole range first, or unmap the earlier part",
      describe_range(item.name, item.begin, item.size),
      describe_range(entry.name, entry.host_begin(), entry.size()));
}

Entry* find_entry(MappingTable::Locked& table, const MapItem& item) {
  if (item.role == Role::lookup && item.size == 0) return table.find_for_pointer(item.begin);
  Entry* entry = table.find(item.begin, item.size);
  return entry || item.role != Role::lookup ? entry : table.find_for_pointer(item.begin);
}

bool counts_toward(const MapItem& item, const Entry& entry) {
  const bool holds_association = entry.origin == Entry::Origin::associated && item.has(map::hold);
  return (!entry.is_permanent() || holds_association) &&
         (item.role == Role::map ||
          (item.role == Role::implied_pointer && entry.origin == Entry::Origin::implied_pointer));
}

std::uint32_t& count_for(const MapItem& item) {
  return item.has(map::hold) ? item.entry->hold_count : item.entry->count;
}

Visit count_visit(const MapItem& item) {
  return item.has(map::hold) ? Visit::hold_count : Visit::count;
}

bool copies(const MapItem& item, std::uint64_t direction) {
  return item.entry && item.role == Role::map && item.has(direction);
}

NewStorage::Use use_of(std::uint64_t type, ConstructKind kind) {
  using enum NewStorage::Use;
  if (kind != ConstructKind::region) return type & map::to ? upload : apart;
  if (type & map::to) return type & map::from ? both : upload;
  return type & map::from ? download : scratch;
}

}  // namespace

[[gnu::noinline]] MappingPlan& Mapping::add_plan(std::size_t slot) {
  return *(plans_[slot] = std::make_unique<MappingPlan>(table_, memory_, construct_));
}

[[gnu::noinline, gnu::flatten]] Result<std::span<std::uint64_t>> Mapping::enter_region(
    MappingPlan* plan, const abi::MapArrays& arrays, bool is_unified, const Scratch& scratch,
    Job& job) {
  kind_ = ConstructKind::region;
  if (arguments_.size() <= arrays.count) arguments_.resize(arrays.count + 1);
  const std::span arguments(arguments_.data() + 1,
                            BATON_TRY(clauses_.decode(kind_, arrays, arguments_.data() + 1)));
  items_held_ = 0;
  may_download_late_ = true;
  const bool has_privates = !clauses_.privates.empty();
  const bool records = plan && !has_privates && plan->is_due_for_recording();
  const auto needs_new_entry = [](const PointerLink& link) {
    return link.kind == PointerLink::Kind::attach;
  };
  if (!records && hold_present_items(true) && !has_privates && scratch.size == 0 &&
      std::ranges::all_of(clauses_.links, needs_new_entry)) {
    list_present_copies(map::always);
    fill(job);
  } else {
    forget_pinned_entries();
    Locked table(table_);
    if (BATON_TRY(enter_locked(table, is_unified, scratch, job)) && records)
      plan->record(table,
                   {kind_, arrays, clauses_, holdings_.held(), new_entries(), storage_, job});
  }

  clauses_.store_device_bases(arguments);
  for (std::size_t i = 0; i < clauses_.privates.size(); ++i)
    if (const PrivateItem& item = clauses_.privates[i]; item.argument != no_index)
      arguments[item.argument] =
          reinterpret_cast<std::uintptr_t>(private_address(i)) - (item.begin - item.base);
  return arguments;
}

[[gnu::noinline, gnu::flatten]] Result<> Mapping::enter_data(const abi::MapArrays& arrays,
                                                             bool is_unified, Job& job) {
  kind_ = ConstructKind::enter_data;
  items_held_ = 0;
  BATON_TRY(clauses_.decode(kind_, arrays));
  Locked table(table_);
  BATON_TRY(enter_locked(table, is_unified, {}, job));
  for (const MapItem& item : clauses_.items)
    if (item.result != no_index)
      arrays.bases[item.result] = reinterpret_cast<void*>(item.device_base());
  return {};
}

// True if it changed no entry and awaited none, so that the next run may well go the same way.
Result<bool> Mapping::enter_locked(Locked& table, bool is_unified, const Scratch& scratch,
                                   Job& job) {
  for (int waits_for_memory = 0;;) {
    if (!BATON_TRY(find_entries_to_enter(table, is_unified))) continue;
    auto allocated = allocate(scratch);
    if (allocated) break;
    if (allocated.error().kind != ErrorKind::out_of_resources ||
        ++waits_for_memory > max_waits_for_memory || !table.wait_for_all_announced())
      return Failure(std::move(allocated.error()));
  }
  is_reserving_ = can_reserve(table);
  if (is_reserving_) {
    take_references(table);
    reserve_entries(table);
    list_copies(table, scratch, job);
    return true;
  }

  create_entries(table);
  take_references(table);
  const bool has_attached =
      !clauses_.links.empty() &&
      attacher_.attach_mapped(table, clauses_, is_unified, holdings_, uploads_);
  list_copies(table, scratch, job);
  finish_entering(table, job);
  return storage_.size() == 0 && !has_attached && awaited_.empty();
}

bool Mapping::hold_present_items(bool is_region) {
  if (clauses_.items.size() > max_items_without_lock) return false;
  for (MapItem& item : clauses_.items) {
    const Hold hold = is_region && item.role == Role::map ? Hold::use : Hold::pin;
    const bool may_copy = !is_region || item.has(map::always);
    item.entry =
        table_.try_hold(item.begin, item.size, hold, may_copy ? Entry::attachments_bit : 0);
    if (!item.entry) return false;
    holdings_.adopt(*item.entry, hold);
    ++items_held_;
  }
  // Another thread may have mapped an array anew between the holds of a pointer and of that array.
  return !is_region || std::ranges::all_of(clauses_.items, [](const MapItem& item) {
    return item.role == Role::map || item.entry->is_open();
  });
}

// A pin does not keep its entry mapped, so pointers must be looked up again under the lock.
void Mapping::forget_pinned_entries() {
  const auto held = std::span(clauses_.items).first(items_held_);
  const auto is_pinned = [](const MapItem& item) { return item.role != Role::map; };
  items_held_ = std::ranges::find_if(held, is_pinned) - held.begin();
}

void Mapping::list_present_copies(std::uint64_t required) {
  for (const MapItem& item : clauses_.items) {
    if ((item.type & required) != required) continue;
    if (copies(item, map::to)) uploads_.add_plain(*item.entry, item.begin, item.size);
    if (copies(item, map::from)) downloads_.add_plain(*item.entry, item.begin, item.size);
  }
}

// False if it had to wait, after which nothing that it found is certain.
Result<bool> Mapping::find_entries_to_enter(Locked& table, bool is_unified) {
  missing_.clear();
  awaited_.clear();
  has_loose_items_ = false;
  for (MapItem& item : std::span(clauses_.items).first(items_held_))
    if (wait_if_busy(table, *item.entry)) return false;
  for (MapItem& item : std::span(clauses_.items).subspan(items_held_)) {
    item.entry = find_entry(table, item);
    if (item.entry) {
      if (wait_if_busy(table, *item.entry)) return false;
      // An implicit map settles for the part that is present (OpenMP 5.2, 5.8.3).
      if (item.role == Role::map && !item.entry->contains(item.begin, item.size) &&
          !item.has(map::implicit))
        return overlap(item, *item.entry);
    } else if (!is_unified || item.has(map::close)) {
      if (item.has(map::present)) return not_present(item);
      if (item.role != Role::lookup && item.size > 0) {
        missing_.push_back(&item);
        continue;
      }
    }
    has_loose_items_ |= !item.entry || !item.entry->contains(item.begin, 0);
  }
  for (const PointerLink& link : clauses_.links)
    if (const Entry* holder = table.find(link.slot, 0); holder && wait_if_busy(table, *holder))
      return false;
  return true;
}

// A region joins an entry that is being filled, and waits once it has taken all its references.
// That keeps the entry alive for it, and regions that share data can then run side by side.
bool Mapping::wait_if_busy(Locked& table, const Entry& entry) {
  if (!entry.pending) return false;
  const InFlight::Ticket ticket = Locked::ticket(*entry.pending);
  if (kind_ == ConstructKind::region && !entry.is_closing) {
    awaited_.push_back(ticket);
    return false;
  }
  table.wait_for(ticket);
  return true;
}

Result<> Mapping::allocate(const Scratch& scratch) {
  const auto by_begin = [](const MapItem* item) { return item->begin; };
  if (!std::ranges::is_sorted(missing_, {}, by_begin)) std::ranges::sort(missing_, {}, by_begin);

  // Part of a struct or array keeps its alignment, since the kernel works from the base.
  const auto like = [](const auto& item) { return item.base == item.begin ? 0 : item.begin; };
  new_entries_.clear();
  storage_.clear();
  // Items that overlap become one entry, which is named after the largest that starts it.
  for (auto next = missing_.begin(); next != missing_.end();) {
    const MapItem* leader = *next;
    std::uintptr_t end = leader->begin + leader->size;
    std::uint64_t type = leader->type;
    for (++next; next != missing_.end() && (*next)->begin < end; ++next) {
      const MapItem& item = **next;
      end = std::max(end, item.begin + item.size);
      type |= item.type;
      if (item.begin == leader->begin && item.role == Role::map &&
          (leader->role != Role::map || item.size > leader->size))
        leader = &item;
    }
    new_entries_.push_back(
        {leader->begin,
         end,
         leader->base,
         {},
         leader->name,
         leader->role == Role::map ? Entry::Origin::map_clause : Entry::Origin::implied_pointer});
    storage_.add(end - leader->begin, like(*leader), use_of(type, kind_));
  }
  first_private_piece_ = storage_.size();
  for (const PrivateItem& item : clauses_.privates)
    storage_.add(item.size, like(item),
                 item.is_initialized ? NewStorage::Use::upload : NewStorage::Use::scratch);
  if (scratch.size > 0) storage_.add(scratch.size, 0, NewStorage::Use::mostly_scratch);
  if (storage_.size() == 0) return {};
  return storage_.allocate(memory_,
                           kind_ == ConstructKind::region ? region_block_bytes : data_block_bytes);
}

// Real entries are needed at once only to attach or translate pointers, or to wait for others.
bool Mapping::can_reserve(Locked& table) const {
  if (kind_ != ConstructKind::region || storage_.size() == 0 || !awaited_.empty() ||
      (has_loose_items_ && !new_entries_.empty()))
    return false;
  return std::ranges::all_of(clauses_.links, [&](const PointerLink& link) {
    const auto next = std::ranges::upper_bound(new_entries_, link.slot, {}, &NewEntry::end);
    return link.private_owner == no_index && !table.find(link.slot, 0) &&
           (next == new_entries_.end() || next->begin > link.slot);
  });
}

// With no entry to translate through, each new item takes its device base as its base.
void Mapping::reserve_entries(Locked& table) {
  auto next = missing_.begin();
  for (std::size_t i = 0; i < new_entries_.size(); ++i) {
    NewEntry& fields = new_entries_[i];
    const NewStorage::Piece& piece = storage_[i];
    fields.storage = piece.storage;
    for (; next != missing_.end() && (*next)->begin < fields.end; ++next) {
      MapItem& item = **next;
      std::byte* device = piece.storage.address + (item.begin - fields.begin);
      const auto* host = reinterpret_cast<const void*>(item.begin);
      if (item.has(map::to))
        uploads_.add_value(device, host, item.size, piece.storage.chunk, piece.block);
      if (item.has(map::from))
        downloads_.add_value(device, host, item.size, piece.storage.chunk, piece.block);
      item.base += reinterpret_cast<std::uintptr_t>(device) - item.begin;
    }
  }
  table.reserve(construct_, new_entries_);
}

void Mapping::create_entries(Locked& table) {
  auto next = missing_.begin();
  for (std::size_t i = 0; i < new_entries_.size(); ++i) {
    NewEntry& fields = new_entries_[i];
    fields.storage = storage_[i].storage;
    fields.entry = &table.insert(fields);
    fields.entry->fresh_block = storage_[i].block;
    for (; next != missing_.end() && (*next)->begin < fields.end; ++next)
      (*next)->entry = fields.entry;
  }
  if (!has_loose_items_ || new_entries_.empty()) return;
  // Pointers and empty sections may refer to what has just been created.
  for (MapItem& item : std::span(clauses_.items).subspan(items_held_))
    if (!item.entry || !item.entry->contains(item.begin, 0))
      if (Entry* entry = find_entry(table, item); entry && entry->fresh_block != 0)
        item.entry = entry;
}

void Mapping::take_references(Locked& table) {
  for (MapItem& item : std::span(clauses_.items).subspan(items_held_)) {
    if (!item.entry) continue;
    item.is_new = item.entry->fresh_block != 0;
    if (kind_ == ConstructKind::region) {
      holdings_.hold(table, *item.entry, item.role == Role::map ? Hold::use : Hold::pin);
      if (clauses_.items.size() <= max_items_without_lock) table.add_hint(item.begin, *item.entry);
    } else if (counts_toward(item, *item.entry) &&
               table.first_visit(*item.entry, count_visit(item))) {
      ++count_for(item);
    }
  }
}

void Mapping::list_copies(Locked& table, const Scratch& scratch, Job& job) {
  for (const MapItem& item : clauses_.items) {
    if (!item.is_new && !item.has(map::always)) continue;
    if (copies(item, map::to)) uploads_.add(*item.entry, item.begin, item.size);
    if (copies(item, map::from) && kind_ == ConstructKind::region)
      downloads_.add(*item.entry, item.begin, item.size);
  }

  const auto upload_piece = [&](std::size_t index, const void* bytes, std::size_t size) {
    const NewStorage::Piece& piece = storage_[first_private_piece_ + index];
    uploads_.add_value(piece.storage.address, bytes, size, piece.storage.chunk, piece.block);
  };
  if (!clauses_.privates.empty()) attacher_.prepare_privates(table, clauses_);
  for (std::size_t i = 0; i < clauses_.privates.size(); ++i)
    if (clauses_.privates[i].is_initialized)
      upload_piece(i, attacher_.private_bytes(i), clauses_.privates[i].size);
  if (scratch.size > 0)
    upload_piece(clauses_.privates.size(), scratch.initial_bytes.data(),
                 scratch.initial_bytes.size());
  fill(job);
}

// Entries open only now, when it is known which of them are still to be filled.
void Mapping::finish_entering(Locked& table, const Job& job) {
  const bool is_region = kind_ == ConstructKind::region;
  for (const NewEntry& fields : new_entries_) {
    fields.entry->fresh_block = 0;
    if (is_region || !job.empty()) holdings_.mark_pending(table, *fields.entry);
  }
  if (is_region) {
    if (storage_.size() > 0) holdings_.announce(table);
    for (const InFlight::Ticket& ticket : awaited_) table.wait_for(ticket);
    return;
  }
  for (const MapItem& item : clauses_.items) {
    if (!item.entry) continue;
    if (!job.empty()) holdings_.hold(table, *item.entry, Hold::pin);
    table.update_openness(*item.entry);
  }
}

[[gnu::noinline, gnu::flatten]] Result<> Mapping::exit_data(const abi::MapArrays& arrays,
                                                            bool is_unified, Job& job) {
  kind_ = ConstructKind::exit_data;
  items_held_ = 0;
  BATON_TRY(clauses_.decode(kind_, arrays));
  Locked table(table_);
  BATON_TRY(find_existing_entries(table, is_unified));
  for (const MapItem& item : clauses_.items)
    if (item.entry && counts_toward(item, *item.entry)) drop_reference(table, item);
  for (const MapItem& item : clauses_.items) {
    if (!item.entry) continue;
    const bool is_last = !item.entry->is_referenced();
    if (is_last) holdings_.mark_closing(table, *item.entry);
    if (!copies(item, map::from) || !(is_last || item.has(map::always))) continue;
    downloads_.add(*item.entry, item.begin, item.size);
    if (!is_last) holdings_.hold(table, *item.entry, Hold::pin);
  }
  fill(job);
  if (job.empty()) holdings_.retire(table);
  return {};
}

void Mapping::drop_reference(Locked& table, const MapItem& item) {
  std::uint32_t& count = count_for(item);
  if (item.has(map::remove)) {
    count = 0;
  } else if (table.first_visit(*item.entry, count_visit(item)) && count > 0) {
    --count;
  }
  table.update_openness(*item.entry);
}

[[gnu::noinline, gnu::flatten]] Result<> Mapping::update(MappingPlan* plan,
                                                         const abi::MapArrays& arrays,
                                                         bool is_unified, Job& job) {
  kind_ = ConstructKind::update;
  items_held_ = 0;
  BATON_TRY(clauses_.decode(kind_, arrays));
  const bool records = plan && plan->is_due_for_recording();
  if (!records && hold_present_items(false)) {
    list_present_copies(0);
    fill(job);
    return {};
  }
  Locked table(table_);
  BATON_TRY(find_existing_entries(table, is_unified));
  for (const MapItem& item : clauses_.items) {
    if (!item.entry) continue;
    holdings_.hold(table, *item.entry, Hold::pin);
    if (clauses_.items.size() <= max_items_without_lock) table.add_hint(item.begin, *item.entry);
    if (copies(item, map::to)) uploads_.add(*item.entry, item.begin, item.size);
    if (copies(item, map::from)) downloads_.add(*item.entry, item.begin, item.size);
  }
  fill(job);
  if (records) plan->record(table, {kind_, arrays, clauses_, holdings_.held(), {}, storage_, job});
  return {};
}

// An item that reaches past its entry is split, so that it acts on whatever is present of it.
Result<> Mapping::find_existing_entries(Locked& table, bool is_unified) {
  auto& items = clauses_.items;
  for (std::size_t i = 0; i < items.size();) {
    MapItem& item = items[i];
    item.entry = table.find(item.begin, item.size);
    if (item.entry && wait_if_busy(table, *item.entry)) {
      i = 0;
      continue;
    }
    ++i;
    const bool is_whole = item.entry && item.entry->contains(item.begin, item.size);
    if (is_whole) continue;
    if (item.has(map::present) && !is_unified && !(item.entry && item.role == Role::lookup))
      return not_present(item);
    if (!item.entry || item.role != Role::map || item.begin + item.size <= item.entry->host_end())
      continue;
    MapItem rest = item;
    rest.begin = item.entry->host_end();
    item.size = rest.begin - item.begin;
    rest.size -= item.size;
    items.push_back(rest);
  }
  return {};
}

void Mapping::fill(Job& job) {
  uploads_.move_to(job.uploads);
  downloads_.move_to(job.downloads);
}

bool Mapping::leave(Job& job) {
  if (MappingPlan* plan = std::exchange(followed_, nullptr)) {
    if (plan->try_leave(holdings_)) return true;
    stop_following(*plan);
  }
  return leave_afresh(job);
}

[[gnu::noinline]] void Mapping::stop_following(const MappingPlan& plan) {
  clauses_ = plan.clauses();
  may_download_late_ = plan.is_for_region();
}

[[gnu::noinline, gnu::flatten]] bool Mapping::leave_afresh(Job& job) {
  if (std::exchange(is_reserving_, false)) {
    if (table_.try_cancel_reservation(construct_)) {
      storage_.release_blocks(memory_);
      storage_.clear();
    } else {
      holdings_.adopt_entered(new_entries_);
    }
  }
  for (std::size_t i = first_private_piece_; i < storage_.size(); ++i)
    memory_.release(storage_[i].storage);
  storage_.clear();
  const bool may_download_late = std::exchange(may_download_late_, false);
  return holdings_.release_without_lock() || leave_locked(job, may_download_late);
}

[[gnu::noinline]] bool Mapping::leave_locked(Job& job, bool may_download_late) {
  Locked table(table_);
  holdings_.release_holds(table);
  if (may_download_late) {
    for (const MapItem& item : clauses_.items)
      if (!item.is_new && copies(item, map::from) && holdings_.is_closing(*item.entry))
        downloads_.add(*item.entry, item.begin, item.size);
    fill(job);
    if (!job.empty()) return false;
  }
  holdings_.retire(table);
  return true;
}

}  // namespace baton
