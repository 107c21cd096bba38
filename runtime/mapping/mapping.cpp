#include "runtime/mapping/mapping.h"

#include "runtime/mapping/going_ahead.h"

namespace baton {
namespace {

NewStorage::Use use_of(std::uint64_t type, ConstructKind kind) {
  using enum NewStorage::Use;
  namespace map = abi::map;
  if (kind != ConstructKind::region) return type & map::to ? upload : apart;
  if (type & map::to) return type & map::from ? both : upload;
  return type & map::from ? download : scratch;
}

}  // namespace

Result<Lateness> Mapping::begin(ConstructKind kind, const abi::MapArrays& arrays,
                                const Options& options) {
  if (!options.is_watched && !options.ahead && try_begin_on_one_entry(kind, arrays)) return nullptr;
  const auto ahead = options.ahead.value_or(std::span<const LanePlace>());
  if (!ahead.empty() && reads_host_pointers(arrays)) {
    Transaction table(claim_, ahead);
    if (const Lateness why = check_host_pointers(table, arrays)) return why;
  }
  BATON_TRY(read_clauses(kind, arrays, options.always_attaches, clauses_));
  if (options.firstprivates) use_saved_firstprivates(arrays, options.firstprivates);
  step_ = Step::retired;
  if (clauses_.items.empty() && clauses_.privates.empty() && clauses_.links.empty() &&
      options.scratch.size == 0)
    return nullptr;
  {
    Transaction table(claim_, ahead);
    if (options.ahead)
      if (const Lateness why = check_entries(table, clauses_, options.orders_copies)) return why;
    if (kind == ConstructKind::region || kind == ConstructKind::enter_data) {
      BATON_TRY(map(table, options));
      store_device_addresses(arrays);
    } else {
      BATON_TRY(table.look_up_and_wait(
          [&] { return rules::find_existing(table, clauses_, options.is_unified, placements_); }));
      if (kind == ConstructKind::exit_data) rules::unmap(table, placements_, copies_);
      if (kind == ConstructKind::update) rules::update(table, placements_, copies_);
    }
    if (kind != ConstructKind::region && copies_.uploads.empty() && copies_.downloads.empty()) {
      if (kind != ConstructKind::exit_data || !table.follows_others()) {
        table.release_holds();
        table.retire();
        return nullptr;
      }
      table.erase_closing();
    }
  }
  step_ = Step::running;
  if (kind == ConstructKind::region) list_private_uploads(options.scratch);
  copies_.uploads.move_to(job_.uploads);
  copies_.downloads.move_to(job_.downloads);
  if (kind == ConstructKind::region && !created_.empty()) job_.listener = this;
  return nullptr;
}

// An update or a release of one plain range of resident data, which needs none of the lists. False,
// with nothing changed, for anything else.
bool Mapping::try_begin_on_one_entry(ConstructKind kind, const abi::MapArrays& arrays) {
  namespace map = abi::map;
  const bool is_update = kind == ConstructKind::update;
  if ((!is_update && kind != ConstructKind::exit_data) || arrays.count != 1 ||
      arrays.sizes[0] <= 0 || (arrays.mappers && arrays.mappers[0]))
    return false;
  const std::uint64_t type = arrays.types[0];
  if (is_update ? type != map::to && type != map::from : (type & ~map::remove) != 0) return false;
  std::byte* const host = byte_address(arrays.begins[0]);
  const auto begin = reinterpret_cast<std::uintptr_t>(host);
  const auto size = static_cast<std::size_t>(arrays.sizes[0]);
  if (type == map::from && copies_.downloads.is_constant(host)) return false;

  Transaction table(claim_);
  Entry* entry = table.index().find(begin, size);
  if (!entry || entry->state != Entry::State::settled || !entry->contains(begin, size) ||
      (is_update ? entry->has_attachments : entry->is_permanent()))
    return false;
  clauses_.kind = kind;
  step_ = is_update ? Step::running : Step::retired;
  if (is_update) {
    table.hold(*entry, Hold::keep_alive);
    (type == map::to ? job_.uploads : job_.downloads)
        .push_back({reinterpret_cast<std::byte*>(entry->translate(begin)), host, size});
    return true;
  }
  entry->data_count = type == map::remove || entry->data_count == 0 ? 0 : entry->data_count - 1;
  if (!entry->is_referenced()) table.close(*entry);
  table.retire();
  return true;
}

void Mapping::use_saved_firstprivates(const abi::MapArrays& arrays, const std::byte* values) {
  for (PrivateItem& item : clauses_.privates)
    if (const std::size_t size = firstprivate_bytes(arrays, item.position))
      item.value = std::exchange(values, values + size);
}

void Mapping::take_place(LanePlace place) {
  if (step_ == Step::retired) return;
  std::vector<AddressRange> downloads;
  for (const Transfer& each : job_.downloads) {
    const auto begin = reinterpret_cast<std::uintptr_t>(each.host);
    downloads.push_back({begin, begin + each.size});
  }
  std::ranges::sort(downloads, {}, &AddressRange::end);
  Transaction(claim_).take_place(place, std::move(downloads));
}

Result<> Mapping::map(Transaction& table, const Options& options) {
  BATON_TRY(table.look_up_and_wait([&] {
    Attacher::require_entries(table, clauses_);
    return rules::find_for_mapping(table, clauses_, options.is_unified, placements_, absent_);
  }));
  if (!absent_.empty()) rules::create_entries(table, absent_, placements_, created_);
  rules::add_references(table, clauses_.kind, placements_);
  attacher_.hold_entries(table, clauses_);
  BATON_TRY(allocate_and_wait(table, options.scratch));
  attacher_.attach_mapped(table, options.is_unified, copies_.uploads);
  rules::list_mapping_copies(table, clauses_.kind, placements_, copies_);
  return {};
}

Result<> Mapping::allocate_and_wait(Transaction& table, const Scratch& scratch) {
  using Use = NewStorage::Use;
  for (const auto& [entry, type] : created_)
    storage_.add({entry->base, entry->begin, entry->size()}, use_of(type, clauses_.kind));
  for (const PrivateItem& item : clauses_.privates)
    storage_.add({item.base, item.begin, item.size}, item.value ? Use::upload : Use::scratch);
  if (scratch.size > 0) storage_.add({.size = scratch.size}, Use::mostly_scratch);
  if (new_storage().empty()) return {};

  BATON_TRY(table.allocate_and_wait(
      [&] { return storage_.allocate(memory_, clauses_.kind == ConstructKind::region); }));
  for (std::size_t i = 0; i < created_.size(); ++i) {
    created_[i].entry->storage = new_storage()[i].storage;
    created_[i].entry->block_number = new_storage()[i].block_number;
  }
  return {};
}

void Mapping::list_private_uploads(const Scratch& scratch) {
  const auto pieces = private_storage();
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i].use == NewStorage::Use::scratch) continue;
    copies_.uploads.add_private(pieces[i].storage, pieces[i].block_number,
                                i < clauses_.privates.size() ? attacher_.private_bytes(clauses_, i)
                                                             : scratch.initial_bytes);
  }
}

// A region's go to its kernel, and those of use_device_ptr back into the compiler's array.
void Mapping::store_device_addresses(const abi::MapArrays& arrays) {
  for (const Placement& placement : placements_) {
    const std::int32_t result = placement.item->result;
    if (result == no_index) continue;
    if (clauses_.kind == ConstructKind::region) {
      arguments()[result] = placement.device_base();
    } else {
      arrays.bases[result] = reinterpret_cast<void*>(placement.device_base());
    }
  }
  for (std::size_t i = 0; i < clauses_.privates.size(); ++i) {
    const PrivateItem& item = clauses_.privates[i];
    const auto storage = reinterpret_cast<std::uintptr_t>(private_storage()[i].storage.address);
    if (item.argument != no_index) arguments()[item.argument] = storage - (item.begin - item.base);
  }
}

void Mapping::uploads_started(UploadMark mark, bool downloads_directly) {
  Transaction(claim_).announce_uploads(mark, downloads_directly);
}

// The kernel has ended, so now it is known which of the new entries were this region's alone.
std::span<const HostRange> Mapping::unwanted_downloads() {
  Transaction table(claim_);
  for (const auto& [entry, type] : created_) {
    if (entry->copy_back == Entry::CopyBack::never) continue;
    if (!entry->is_shared) {
      table.close(*entry);
    } else if (entry->copy_back == Entry::CopyBack::if_last) {
      withheld_.push_back({reinterpret_cast<const std::byte*>(entry->begin), entry->size()});
    }
  }
  return withheld_;
}

bool Mapping::end() {
  if (step_ == Step::retired) return true;
  if (step_ == Step::running && clauses_.kind == ConstructKind::region)
    for (const NewStorage::Piece& piece : private_storage()) memory_.release(piece.storage);
  {
    Transaction table(claim_);
    if (std::exchange(step_, Step::downloading_late) == Step::running) {
      table.release_holds();
      if (clauses_.kind == ConstructKind::region)
        rules::list_late_downloads(table, placements_, copies_);
    }
    if (copies_.downloads.empty()) {
      table.retire();
      return true;
    }
  }
  copies_.downloads.move_to(job_.downloads);
  return false;
}

void Mapping::clear() {
  clauses_.items.clear();
  placements_.clear();
  claim_.recycle_removed();
  if (clauses_.kind == ConstructKind::update || clauses_.kind == ConstructKind::exit_data) return;
  clauses_.privates.clear();
  clauses_.links.clear();
  absent_.clear();
  created_.clear();
  withheld_.clear();
  storage_.clear();
  attacher_.clear();
}

}  // namespace baton
