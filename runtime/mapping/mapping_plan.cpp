#include "runtime/mapping/mapping_plan.h"

#include <algorithm>

#include "common/base/thresholds.h"

namespace baton {
namespace {

constexpr std::size_t max_planned_elements = 1024;
constexpr std::uint64_t hits_that_repay_recording = 16;
constexpr std::uint32_t max_misses_between_recordings = 256;

constinit std::atomic<std::uint64_t> recordings = 0;

// Mappers and strided sections read memory that a plan does not watch.
bool follows_from_arrays(const abi::MapArrays& arrays) {
  return arrays.count <= max_planned_elements && !arrays.mappers &&
         std::none_of(arrays.types, arrays.types + arrays.count,
                      [](std::uint64_t type) { return type & abi::map::non_contiguous; });
}

bool lies_in_its_entry(const MapItem& item) {
  return item.entry && item.entry->contains(item.begin, item.size);
}

}  // namespace

bool MappingPlan::try_enter(const abi::MapArrays& arrays, Job& job) {
  if (!fits(arrays) || !(table_version_ ? try_enter_locked() : try_use_permit())) return false;
  ++hits_;
  for (const auto [position, slot, count] : values_)
    std::memcpy(&arguments_[slot], arrays.begins + position, count * sizeof(std::uint64_t));
  job.reuse_transfers(transfers_);
  return true;
}

bool MappingPlan::fits(const abi::MapArrays& arrays) const {
  if (epoch_ != Registry::epoch() || arrays.names != names_ || arrays.mappers ||
      !std::ranges::equal(std::span(arrays.types, arrays.count), types_))
    return false;
  for (const auto& [position, base, begin, size] : requests_)
    if (arrays.begins[position] != begin || arrays.sizes[position] != size ||
        arrays.bases[position] != base)
      return false;
  for (const PointerLink& link : clauses_.links)
    if (!link.has_its_value()) return false;
  return true;
}

bool MappingPlan::try_use_permit() {
  return holds_.empty() || construct_.permit.try_use(term_, holds_);
}

[[gnu::noinline, gnu::flatten]] bool MappingPlan::try_enter_locked() {
  Locked table(table_);
  if (table_version_ != table.version() || !(holds_.empty() || construct_.permit.is_valid(term_)))
    return false;
  if (!reserved_.empty()) {
    if (!std::exchange(has_storage_, false) && !storage_.try_allocate_again(memory_)) return false;
    table.reserve(construct_, reserved_);
  }
  return try_use_permit();
}

bool MappingPlan::try_leave(Holdings& holdings) {
  const bool has_left = reserved_.empty() || try_cancel_reservation(holdings);
  if (holds_.empty() || construct_.permit.try_end_use(holds_)) return has_left;
  take_over_holds(holdings);
  return false;
}

[[gnu::noinline]] bool MappingPlan::try_cancel_reservation(Holdings& holdings) {
  if (!table_.try_cancel_reservation(construct_)) {
    holdings.adopt_entered(reserved_);
    return false;
  }
  has_storage_ = may_keep_storage_;
  if (!has_storage_) storage_.release_blocks(memory_);
  return true;
}

[[gnu::noinline]] void MappingPlan::take_over_holds(Holdings& holdings) {
  const Locked after_the_revoker(table_);
  for (const auto [entry, hold] : holds_) holdings.adopt(*entry, hold);
}

bool MappingPlan::is_due_for_recording() {
  const bool has_repaid = hits_ >= hits_that_repay_recording;
  if (++misses_ < patience_ && !has_repaid) return false;
  patience_ = has_repaid ? std::max(patience_ / 2, 1U)
                         : std::min(patience_ * 2, max_misses_between_recordings);
  hits_ = misses_ = 0;
  return true;
}

[[gnu::noinline]] void MappingPlan::record(Locked& table, const Run& run) {
  if (!follows_from_arrays(run.arrays)) return;
  epoch_ = Registry::no_epoch;
  if (std::exchange(has_storage_, false)) storage_.release_blocks(memory_);
  clauses_ = run.clauses;
  holds_.assign(run.holds.begin(), run.holds.end());
  table_version_.reset();
  if (!std::ranges::all_of(clauses_.items, lies_in_its_entry)) table_version_ = table.version();
  record_links(table);
  if (!std::ranges::all_of(holds_, &Entry::is_open, &Held::entry)) return;

  if (!holds_.empty()) term_ = table.grant(construct_.permit, holds_);
  record_arrays(run);
  reserved_.assign(run.reserved.begin(), run.reserved.end());
  storage_ = run.storage;
  may_keep_storage_ = storage_.bytes() <= kept_storage_bytes;
  run.job.keep_transfers(transfers_);
  serial_ = recordings.fetch_add(1, std::memory_order_relaxed) + 1;
  epoch_ = Registry::epoch();
}

// A pointer needs no attaching for as long as its holder and its pointee stay as they are.
void MappingPlan::record_links(Locked& table) {
  for (const PointerLink& link : clauses_.links) {
    // This kind acts only on new or absent entries, which the items show.
    if (link.kind == PointerLink::Kind::attach && !table_version_) continue;
    const std::pair<Entry*, std::uintptr_t> ends[] = {
        {table.find(link.slot, sizeof(void*)), link.slot},
        {table.find_for_pointer(link.pointee), link.pointee}};
    for (const auto& [entry, address] : ends) {
      if (entry) holds_.push_back({entry, Hold::pin});
      if (!entry || !entry->contains(address, 0)) table_version_ = table.version();
    }
  }
}

void MappingPlan::record_arrays(const Run& run) {
  const abi::MapArrays& arrays = run.arrays;
  is_for_region_ = run.kind == ConstructKind::region;
  names_ = arrays.names;
  types_.assign(arrays.types, arrays.types + arrays.count);
  requests_.clear();
  values_.clear();
  std::uint32_t slots = 1;
  for (std::uint32_t i = 0; i < arrays.count; ++i) {
    if (is_for_region_ && is_passed_by_value(types_[i])) {
      if (i == 0 || !is_passed_by_value(types_[i - 1])) values_.push_back({i, slots, 0});
      ++values_.back().count;
    } else {
      requests_.push_back({i, arrays.bases[i], arrays.begins[i], arrays.sizes[i]});
    }
    if (types_[i] & abi::map::kernel_argument) ++slots;
  }
  arguments_.resize(slots);
  if (is_for_region_) clauses_.store_device_bases(arguments());
}

}  // namespace baton
