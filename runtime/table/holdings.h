// All that one construct has taken from the mapping table and must give back when it retires.
#pragma once

#include "runtime/table/mapping_table.h"

namespace baton {

class Holdings {
 public:
  using Locked = MappingTable::Locked;

  explicit Holdings(InFlight& construct) : construct_(construct) {}

  // Notes a hold that MappingTable::try_hold has taken.
  void adopt(Entry& entry, Hold hold) { held_.push_back({&entry, hold}); }

  // Notes what the table has done for this construct by entering its reservation.
  void adopt_entered(std::span<const NewEntry> entries) {
    is_announced_ = true;
    for (const NewEntry& fields : entries) adopt(*fields.entry, Hold::use);
  }

  // Takes at most one hold of each kind per entry and critical section.
  void hold(Locked& table, Entry& entry, Hold hold);

  // Until this construct retires, others wait before they use the entry, which it must hold.
  void mark_pending(Locked& table, Entry& entry);

  // The entry has lost its last reference, and goes when this construct retires.
  void mark_closing(Locked& table, Entry& entry);

  // Lets others wait for this construct, for the sake of memory that it holds.
  void announce(Locked& table);

  // Gives back what it can. True if that was everything, as it is for the usual construct.
  bool release_without_lock();

  // Gives back the remaining holds. Entries that lose their last reference become closing.
  void release_holds(Locked& table);

  // Erases the closing entries, and wakes whoever waits for this construct.
  void retire(Locked& table);

  bool is_closing(const Entry& entry) const {
    return entry.is_closing && entry.pending == &construct_;
  }

  std::span<const Held> held() const { return held_; }

 private:
  InFlight& construct_;
  std::vector<Held> held_;
  std::vector<Entry*> closing_;
  bool is_announced_ = false;
};

}  // namespace baton
