// One device's data environment, and what each construct in flight has taken from it. These are
// only the records: Transaction is the one way to them.
#pragma once

#include <atomic>

#include "common/base/reused_list.h"
#include "common/engine/lane.h"
#include "common/engine/upload_mark.h"
#include "runtime/program/loaded_object.h"
#include "runtime/table/entry_index.h"
#include "runtime/table/monitor.h"

namespace baton {

class MappingTable {
 public:
  explicit MappingTable(BlockCache& memory) : memory_(memory) {}

  Monitor& monitor() { return monitor_; }

 private:
  friend class Claim;
  friend class Transaction;

  BlockCache& memory_;
  Monitor monitor_;
  std::uint64_t visit_ = 0;
  std::uint64_t freeing_retirements_ = 0;  // Of constructs that had memory to give back.
  std::vector<Claim*> claims_;             // Those that others may wait for.
  EntryIndex index_;
};

// What a construct has of an entry until it retires.
enum class Hold : std::uint8_t {
  reference,   // A region's share of the reference count.
  keep_alive,  // The storage stays, though the entry may be unmapped.
};

// One construct's standing in the table, from its first transaction until it retires. It then
// serves the next construct.
class Claim {
 public:
  // Carries a parked construct on, for a thread that cannot go on before it has.
  class Runner {
   public:
    // Waits for the batch in flight, and starts what follows it. True if the construct has retired.
    virtual bool wait_for_step() = 0;

   protected:
    ~Runner() = default;
  };

  // For a routine, which holds nothing from one transaction to the next.
  explicit Claim(MappingTable& table) : table_(table) {}

  // For constructs. Others may wait for this claim, so it must last as long as the table is used.
  Claim(MappingTable& table, Runner& runner);

  Claim(const Claim&) = delete;
  ~Claim();

  // The entries whose storage this construct has released.
  std::span<Entry* const> removed() const { return removed_; }

  // Call after retiring, once `removed` has been read.
  void recycle_removed();

 private:
  friend class Transaction;

  // How far the construct has come, in order.
  enum class Stage : std::uint8_t {
    preparing,
    uploading,  // The device has been given the last upload, and `upload_mark_` tells of its end.
    uploaded,
    retired,  // Only ever waited for: retiring starts the next run, at `preparing`.
  };

  enum class Attendance : std::uint8_t {
    attended,
    parked,    // In flight with no thread to wait for it. Any thread may take it up.
    finished,  // It was parked, and another thread has retired it.
  };

  struct Held {
    Entry* entry;
    Hold hold;

    // For a region that counts as having ended, but whose kernel may still need the storage.
    void give_up_reference() {
      if (std::exchange(hold, Hold::keep_alive) == Hold::keep_alive) return;
      --entry->region_count;
      ++entry->keep_alive_count;
    }
  };

  // A pointer's value that this construct uploads.
  struct Attaching {
    Entry* holder;
    std::uintptr_t slot;
    std::uintptr_t device_value;
  };

  // Another construct, which must reach this stage first.
  struct Obstacle {
    Claim* claim;
    std::uint64_t run;
    Stage stage;

    bool operator==(const Obstacle&) const = default;
  };

  MappingTable& table_;
  Runner* const runner_ = nullptr;

  // Other threads read these, and some they write, in their own transactions.
  std::uint64_t run_ = 0;
  Stage stage_ = Stage::preparing;
  Attendance attendance_ = Attendance::attended;
  UploadMark upload_mark_;
  bool downloads_directly_ = false;  // Its batch writes to the host, and nothing can stop that.
  bool frees_memory_ = false;        // When it retires.
  bool is_short_of_memory_ = false;
  std::atomic<bool> is_releasing_ = false;  // Cleared without the lock.
  ReusedList<Held> held_;
  LanePlace place_;                      // If other constructs may be queued behind it.
  std::vector<AddressRange> downloads_;  // Then, what it will write on the host, in address order.

  // These are for the thread that attends to the construct.
  ReusedList<Attaching> attaching_;
  ReusedList<Entry*> closing_;
  ReusedList<Obstacle> obstacles_;

  // An entry belongs to the table until it is erased and no longer kept alive, and then to one of
  // these lists.
  ReusedList<Entry*> removed_;
  std::size_t released_count_ = 0;  // So many of those have given their storage back.
  ReusedList<Entry*> spare_entries_;
};

}  // namespace baton
