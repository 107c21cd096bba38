// A turn at the mapping table, and with it the whole thread protocol: who may use an entry, who
// changes its state, and who waits for whom. docs/architecture.md has it as a table.
//
// A transaction holds the table's lock from its construction to its destruction, except inside the
// methods that say so. Three rules keep threads out of each other's way:
//
// - A construct waits for others before it takes anything, so waits form no cycle.
// - It waits for another's copy of the bytes that it needs, and not for that one's kernel.
// - No driver is called under the lock. Storage is allocated in `unlocked`, and released after the
//   transaction has ended.
#pragma once

#include "runtime/table/mapping_table.h"

namespace baton {

// What a construct is going to do with an entry.
enum class Need : std::uint8_t {
  device_bytes,  // Use or change the device's copy.
  host_bytes,    // Write to the host's copy, or let the program rely on that staying as it is.
};

// The things that a construct does once per entry, however many of its items name that entry.
enum class Visit : std::uint8_t { reference, keep_alive, data_count, hold_count };

class Transaction {
 public:
  // `ahead` is as in Succession, for a construct that is being queued behind others.
  explicit Transaction(Claim& claim, std::span<const LanePlace> ahead = {})
      : table_(claim.table_), claim_(claim), ahead_(ahead) {
    lock();
  }
  ~Transaction();
  Transaction(const Transaction&) = delete;

  EntryIndex& index() { return table_.index_; }

  // Finding what a construct needs.

  // `look_up` calls `require` for each entry that it finds, and changes nothing. If some cannot be
  // used yet, this waits for them without the lock, and has it look again.
  template <class LookUp>
  Result<> look_up_and_wait(LookUp look_up) {
    for (;;) {
      Result<> found = look_up();
      if (claim_.obstacles_.empty()) [[likely]]
        return found;
      BATON_TRY(wait_for_obstacles());
    }
  }

  void require(Entry& entry, Need need) {
    if (entry.owner) [[unlikely]]
      require_from_owner(entry, need);
  }

  // Taking things.

  // The range must be free. Others will wait for this construct's uploads before they use it.
  Entry& create(std::uintptr_t base, std::uintptr_t begin, std::uintptr_t end);
  bool is_created_here(const Entry& entry) const { return is_own(entry, Entry::State::created); }

  // True once for each entry and purpose, until the lock is next given up.
  bool first_visit(Entry& entry, Visit purpose);

  void hold(Entry& entry, Hold hold);

  // Records a pointer's value in an entry that is held. False if the device has that value already.
  bool attach(Entry& holder, std::uintptr_t slot, std::uintptr_t device_value);

  // Calls `allocate` without the lock. While it finds no memory, waits for constructs that have
  // some.
  template <class Allocate>
  Result<> allocate_and_wait(Allocate allocate) {
    constexpr int max_waits = 64;
    claim_.frees_memory_ = true;
    // A failure is final only if nobody else had memory before, during or after the attempt.
    bool was_alone = false;
    for (int waits = 0;; ++waits) {
      const std::uint64_t freed_before = table_.freeing_retirements_;
      Result<> allocated = unlocked(allocate);
      if (allocated || allocated.error().kind != ErrorKind::out_of_resources || waits == max_waits)
        return allocated;
      const bool is_alone = !wait_for_memory() && table_.freeing_retirements_ == freed_before;
      if (std::exchange(was_alone, is_alone) && is_alone) return allocated;
    }
  }

  // Waits without the lock for the constructs in flight that will free memory. False if none will.
  bool wait_for_memory();

  // A region's batch has started. Others may use its new entries once the mark has been reached.
  void announce_uploads(UploadMark mark, bool downloads_directly);

  // Giving things back.

  // For an entry with no reference, or one that this construct has created and nobody has shared.
  // Others wait until this construct has retired, and the entry is then gone.
  void close(Entry& entry);
  bool is_closing_here(const Entry& entry) const { return is_own(entry, Entry::State::closing); }

  // Call when the construct's batch has completed. Entries that lose their last reference close.
  void release_holds();

  // Others need not wait for the closing entries. Their storage stays while it is kept alive.
  void erase_closing();

  // Call when the holds have been released, and the closing entries copied back.
  void retire();

  // Takes away all references but regions'. The entry goes now, or with its last region.
  void force_unmap(Entry& entry);

  // In a forked child: drops all that the parent's threads were doing.
  void abandon_constructs();

  // Going ahead: the device runs this construct after some others, which have not yet retired.

  bool follows_others() const { return !ahead_.empty(); }

  // Whether `require` finds nothing to wait for.
  bool can_use_at_once(Entry& entry, Need need);

  // Whether one of those others has yet to write some of these bytes on the host.
  bool is_downloaded_ahead(std::uintptr_t begin, std::size_t size) const;

  // If the entry is one that a region ahead has to itself and will not copy back, it goes now.
  bool unmap_for_region_ahead(Entry& entry);

  // For an exit. Of the entries that it keeps alive, those with no other references lose the ones
  // of regions ahead, which will have ended by the time that it runs.
  void end_references_ahead();

  // The construct's batch is in a lane. The ranges are what it downloads, in address order.
  void take_place(LanePlace place, std::vector<AddressRange> downloads);

  // Leaving a construct in flight.

  enum class Unparked : std::uint8_t { taken, attended_by_another, retired_by_another };

  void park();

  // Any thread may ask, so this cannot be part of a transaction: that belongs to the one thread
  // which attends to the claim.
  static Unparked try_unpark(Claim& claim);

 private:
  void lock() {
    table_.monitor_.lock();
    table_.visit_ += 16;
  }

  template <class Work>
  auto unlocked(Work work) {
    table_.monitor_.unlock();
    auto result = work();
    lock();
    return result;
  }

  bool is_own(const Entry& entry, Entry::State state) const {
    return entry.state == state && entry.owner == &claim_;
  }

  bool is_ahead(const Claim& other) const;
  void require_from_owner(Entry& entry, Need need);
  Result<> wait_for_obstacles();
  Result<> wait_for(const Claim::Obstacle& obstacle);
  void wait_for_progress(Claim& other);
  void erase(Entry& entry);

  MappingTable& table_;
  Claim& claim_;
  const std::span<const LanePlace> ahead_;
};

}  // namespace baton
