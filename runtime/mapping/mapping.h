// One construct's dealings with a device's data environment, to OpenMP 5.2. One thread at a time.
//
// It decides, and lists the copies in a job; running that is the caller's part. All of a
// construct's items are resolved together, so that their order does not matter and each entry's
// count moves once.
//
// Only the region that creates an entry downloads it in its own batch. Whoever maps the entry
// meanwhile waits for that region, so those bytes are never stale. A region that turns out to be
// the last holder of an entry that it did not create downloads it afterwards, in a second batch.
#pragma once

#include "common/engine/job.h"
#include "runtime/mapping/attacher.h"
#include "runtime/mapping/mapping_plan.h"

namespace baton {

class Mapping {
 public:
  // Device memory that a launch needs besides its items, and the bytes that it starts with.
  struct Scratch {
    std::size_t size = 0;
    std::span<const std::byte> initial_bytes;
  };

  Mapping(MappingTable& table, BlockCache& memory, InFlight& construct)
      : table_(table), memory_(memory), construct_(construct), holdings_(construct) {}

  // Each construct that has run before has a plan, though two may take turns in one.
  MappingPlan& plan_for_region(const void* key) {
    // Clang's keys are neighbouring bytes, so their low bits spread them well.
    return plan_in(reinterpret_cast<std::uintptr_t>(key) % plans_per_kind);
  }
  MappingPlan& plan_for_update(const void* caller) {
    const std::size_t hash = (reinterpret_cast<std::uintptr_t>(caller) * 0x9e3779b97f4a7c15) >> 48;
    return plan_in(plans_per_kind + hash % plans_per_kind);
  }

  // Begin with this, or if it fails with one of the next four.
  bool try_follow(MappingPlan& plan, const abi::MapArrays& arrays, Job& job) {
    if (!plan.try_enter(arrays, job)) return false;
    followed_ = &plan;
    return true;
  }

  // These may wait for other constructs, and record the run in a plan that has failed. With unified
  // memory, only `close` items get storage. The first returns the kernel's arguments, with a spare
  // slot before them.
  Result<std::span<std::uint64_t>> enter_region(MappingPlan* plan, const abi::MapArrays& arrays,
                                                bool is_unified, const Scratch& scratch, Job& job);
  Result<> enter_data(const abi::MapArrays& arrays, bool is_unified, Job& job);
  Result<> exit_data(const abi::MapArrays& arrays, bool is_unified, Job& job);
  Result<> update(MappingPlan* plan, const abi::MapArrays& arrays, bool is_unified, Job& job);

  // These four are valid until `leave`. The plan is null unless this run follows one.
  const MappingPlan* plan() const { return followed_; }
  const MapItems& clauses() const { return followed_ ? followed_->clauses() : clauses_; }
  std::byte* scratch_address() const { return private_address(clauses_.privates.size()); }
  std::byte* private_address(std::size_t index) const {
    return storage_[first_private_piece_ + index].storage.address;
  }

  // What entering gave storage to, in address order. Valid until `leave`.
  std::span<const NewEntry> new_entries() const {
    if (followed_) return followed_->reserved();
    return std::span(new_entries_).first(storage_.size() > 0 ? new_entries_.size() : 0);
  }

  // Call when the job is done. If that leaves more to download, it is put into the job and the
  // result is false: run the job and call again.
  bool leave(Job& job);

 private:
  using Locked = MappingTable::Locked;

  static constexpr std::size_t plans_per_kind = 128;

  MappingPlan& plan_in(std::size_t slot) { return plans_[slot] ? *plans_[slot] : add_plan(slot); }
  MappingPlan& add_plan(std::size_t slot);
  Result<bool> enter_locked(Locked& table, bool is_unified, const Scratch& scratch, Job& job);
  bool leave_afresh(Job& job);
  void stop_following(const MappingPlan& plan);
  bool leave_locked(Job& job, bool may_download_late);
  bool hold_present_items(bool is_region);
  void forget_pinned_entries();
  void list_present_copies(std::uint64_t required);
  Result<bool> find_entries_to_enter(Locked& table, bool is_unified);
  bool wait_if_busy(Locked& table, const Entry& entry);
  Result<> allocate(const Scratch& scratch);
  bool can_reserve(Locked& table) const;
  void reserve_entries(Locked& table);
  void create_entries(Locked& table);
  void take_references(Locked& table);
  void list_copies(Locked& table, const Scratch& scratch, Job& job);
  void finish_entering(Locked& table, const Job& job);
  Result<> find_existing_entries(Locked& table, bool is_unified);
  void drop_reference(Locked& table, const MapItem& item);
  void fill(Job& job);

  MappingTable& table_;
  BlockCache& memory_;
  InFlight& construct_;
  Holdings holdings_;
  Attacher attacher_;
  NewStorage storage_;
  CopyList uploads_{Direction::upload};
  CopyList downloads_{Direction::download};

  ConstructKind kind_ = ConstructKind::region;
  MappingPlan* followed_ = nullptr;
  MapItems clauses_;
  std::vector<std::uint64_t> arguments_;
  std::size_t items_held_ = 0;  // So many leading items were taken hold of without the lock.
  std::vector<MapItem*> missing_;
  std::vector<NewEntry> new_entries_;  // In step with the first pieces of storage_.
  bool has_loose_items_ = false;       // Some might refer to the new entries.
  bool is_reserving_ = false;
  std::size_t first_private_piece_ = 0;
  std::vector<InFlight::Ticket> awaited_;
  bool may_download_late_ = false;

  // Regions' first, then updates'.
  std::array<std::unique_ptr<MappingPlan>, 2 * plans_per_kind> plans_;
};

}  // namespace baton
