// What mapping a region or an update came to, kept so that a loop need not work it out again. It
// belongs to one Construct object, and so to one thread at a time.
//
// A run may follow the plan if the compiler's arrays are as they were, by-value arguments aside.
// The entries that it uses are covered by the construct's permit. If it also relies on something
// being absent, as new storage does, the table must not have changed, which takes the lock to tell.
#pragma once

#include "common/engine/job.h"
#include "runtime/clauses/map_items.h"
#include "runtime/mapping/new_storage.h"
#include "runtime/program/registry.h"
#include "runtime/table/holdings.h"

namespace baton {

class MappingPlan {
 public:
  using Locked = MappingTable::Locked;

  // A run that has been mapped, with no private storage and no pointer left to attach.
  struct Run {
    ConstructKind kind;
    const abi::MapArrays& arrays;
    const MapItems& clauses;
    std::span<const Held> holds;
    std::span<const NewEntry> reserved;
    const NewStorage& storage;
    const Job& job;
  };

  MappingPlan(MappingTable& table, BlockCache& memory, InFlight& construct)
      : table_(table), memory_(memory), construct_(construct) {}

  // Maps, and fills the job. False, with nothing taken, if the plan does not apply.
  bool try_enter(const abi::MapArrays& arrays, Job& job);

  // Call once after each failure to enter. A plan that is seldom followed is seldom due.
  bool is_due_for_recording();

  // Some runs cannot be repeated, and may leave it with no plan at all.
  void record(Locked& table, const Run& run);

  // Unmaps. False if another thread's doings have left that to `holdings`.
  bool try_leave(Holdings& holdings);

  // The same for all runs that follow one recording, and different for every other in the process.
  std::uint64_t serial() const { return serial_; }

  bool is_for_region() const { return is_for_region_; }
  const MapItems& clauses() const { return clauses_; }
  std::span<const NewEntry> reserved() const { return reserved_; }
  const Job::Kept& transfers() const { return transfers_; }

  // A region's, with a spare slot before them.
  std::span<std::uint64_t> arguments() { return std::span(arguments_).subspan(1); }

 private:
  struct Request {
    std::size_t position;
    const void* base;
    const void* begin;
    std::int64_t size;
  };

  // By-value arguments that follow one another.
  struct Values {
    std::uint32_t position;
    std::uint32_t slot;
    std::uint32_t count;
  };

  bool fits(const abi::MapArrays& arrays) const;
  bool try_use_permit();
  bool try_enter_locked();
  bool try_cancel_reservation(Holdings& holdings);
  void record_arrays(const Run& run);
  void record_links(Locked& table);
  void take_over_holds(Holdings& holdings);

  MappingTable& table_;
  BlockCache& memory_;
  InFlight& construct_;

  std::uint64_t epoch_ = Registry::no_epoch;  // The registry's: names go when their library does.
  const char* const* names_ = nullptr;
  std::vector<std::uint64_t> types_;
  std::vector<Request> requests_;
  std::vector<Values> values_;
  std::vector<std::uint64_t> arguments_;

  Permit::Holds holds_;
  Permit::Term term_ = 0;
  std::optional<std::uint64_t> table_version_;
  std::vector<NewEntry> reserved_;
  NewStorage storage_;
  bool may_keep_storage_ = false;  // Between runs.
  bool has_storage_ = false;
  Job::Kept transfers_;
  MapItems clauses_;
  bool is_for_region_ = false;

  std::uint64_t serial_ = 0;
  std::uint64_t hits_ = 0;
  std::uint32_t misses_ = 0;
  std::uint32_t patience_ = 1;
};

}  // namespace baton
