// One device's data environment: disjoint host ranges and their storage.
//
// A construct whose items are all present takes and drops its holds with try_hold and try_release,
// which take no lock: they find open entries through a table of hints that threads only read.
// One that repeats itself has a Permit instead. Everything else goes through Locked.
#pragma once

#include <condition_variable>
#include <mutex>

#include "runtime/table/construct_observer.h"
#include "runtime/table/permit.h"

namespace baton {

// A construct that others may have to wait for, because entries are pending on it or it holds
// memory. The object outlives all tickets: it is reused, never freed.
class InFlight {
 public:
  struct Ticket {
    InFlight* construct;
    std::uint64_t serial;
  };

  // Called, without the table's lock, by a waiter who has taken over a parked construct.
  virtual void wait_and_retire() = 0;

  // Only one caller succeeds, and must then retire the construct or park it again.
  bool try_unpark() { return is_parked_.exchange(false); }

  ConstructObserver* observer = nullptr;  // Set until it retires, if it is being observed.
  Permit permit;

 protected:
  ~InFlight() = default;

 private:
  friend class MappingTable;
  std::uint64_t serial_ = 0;  // Moves on announcing and withdrawing, under the lock.
  std::atomic<bool> is_parked_ = false;
};

// The things that a construct does once per entry, however many of its items name that entry.
enum class Visit : std::uint8_t { use, pin, count, hold_count };

// A host range with storage, which is to be an entry.
struct NewEntry {
  std::uintptr_t begin;
  std::uintptr_t end;
  std::uintptr_t base;
  BlockCache::Block storage;
  const char* name = nullptr;
  Entry::Origin origin = Entry::Origin::map_clause;
  Entry* entry = nullptr;  // Set when a reservation is entered.
};

class MappingTable {
 public:
  class Locked;

  explicit MappingTable(BlockCache& memory) : memory_(memory) {}

  // Null unless the range lies in an open entry that has a hint for this address and has none of
  // the unwanted state bits.
  Entry* try_hold(std::uintptr_t address, std::size_t size, Hold hold, std::uint64_t unwanted) {
    for (Hint& hint : hints_for(address)) {
      if (hint.address.load(std::memory_order_relaxed) != address) continue;
      Entry* entry = hint.entry.load(std::memory_order_acquire);
      if (!entry) return nullptr;
      // The generation in the state fails the exchange if the range read in between was stale.
      for (std::uint64_t state = entry->current_state();
           (state & (Entry::open_bit | unwanted)) == Entry::open_bit &&
           entry->contains(address, size);)
        if (exchange_state(*entry, state, state + static_cast<std::uint64_t>(hold))) return entry;
      return nullptr;
    }
    return nullptr;
  }

  // Fails, and keeps the hold, if the entry is not open.
  static bool try_release(Entry& entry, Hold hold) {
    for (std::uint64_t state = entry.current_state(); state & Entry::open_bit;)
      if (exchange_state(entry, state, state - static_cast<std::uint64_t>(hold))) return true;
    return false;
  }

  // Ends the construct's reservation. False if it has become entries; see Locked::reserve.
  bool try_cancel_reservation(InFlight& construct) {
    const std::lock_guard lock(mutex_);
    if (reserver_ != &construct) return false;
    reserver_ = nullptr;
    return true;
  }

  // Leaves a construct in flight with no thread attending to it.
  void park(InFlight& construct);

  // For holding the table still across fork. The child then calls forget_waiters.
  std::mutex& mutex() { return mutex_; }
  void forget_waiters();

 private:
  using Entries = std::map<std::uintptr_t, Entry>;

  struct Hint {
    std::atomic<std::uintptr_t> address = 0;
    std::atomic<Entry*> entry = nullptr;
  };
  struct alignas(64) HintSet : std::array<Hint, 4> {};
  static constexpr unsigned hint_set_bits = 10;

  HintSet& hints_for(std::uintptr_t address) {
    return hints_[(address * 0x9e3779b97f4a7c15) >> (64 - hint_set_bits)];
  }

  static bool exchange_state(Entry& entry, std::uint64_t& expected, std::uint64_t desired) {
    return entry.state.compare_exchange_weak(expected, desired, std::memory_order_acq_rel);
  }

  std::array<HintSet, 1 << hint_set_bits> hints_;

  BlockCache& memory_;
  std::mutex mutex_;
  Entries entries_;
  std::vector<Entries::node_type> spare_nodes_;
  std::vector<Entries::node_type> erased_but_pinned_;
  std::uint64_t visit_ = 0;
  std::uint64_t version_ = 0;
  std::size_t next_victim_ = 0;
  InFlight* reserver_ = nullptr;
  std::span<NewEntry> reserved_;
  std::vector<Permit*> permits_;  // Those that are valid.
  unsigned next_permit_bit_ = 0;
  std::vector<InFlight*> announced_;
  std::condition_variable progress_;
  std::atomic<std::size_t> waiters_ = 0;
};

// The table while its lock is held.
class MappingTable::Locked {
 public:
  explicit Locked(MappingTable& table) : table_(table), lock_(table.mutex_) { on_locking(); }

  // The lowest entry that shares a byte with the range; for an empty range, with its first byte.
  Entry* find(std::uintptr_t address, std::size_t size);

  // The entry that a pointer refers to: the one around it, or else a neighbour whose base address
  // it lies up to (OpenMP 5.2, 5.8.6, the extended address range).
  Entry* find_for_pointer(std::uintptr_t address);

  // The range must be free. The entry starts closed, with no references.
  Entry& insert(const NewEntry& fields);

  // Moves whenever an entry comes or goes.
  std::uint64_t version() const { return table_.version_; }

  // Extends the calling construct's permit to these entries, which must be open.
  Permit::Term grant(Permit& permit, std::span<const Held> holds);

  // Stands in for inserting a region's new entries, each with one use and pending on it, and for
  // announcing it. All that is done by the next thread to take the lock, and so usually not at all.
  void reserve(InFlight& region, std::span<NewEntry> entries) {
    table_.reserver_ = &region;
    table_.reserved_ = entries;
  }

  // The storage is released once nothing pins it. The entry must be closed and unreferenced.
  void erase(Entry& entry);

  // Takes all references but regions' from an entry, which goes now or with its last region.
  void revoke(Entry& entry);

  // Call after any change to an entry's counts, origin or `pending`.
  void update_openness(Entry& entry);

  void hold(Entry& entry, Hold hold);
  void release(Entry& entry, Hold hold);

  // Lets try_hold find an open entry by this address.
  void add_hint(std::uintptr_t address, Entry& entry);

  // Records an attached pointer. False if the slot already has that value.
  bool attach(Entry& entry, Entry::Attachment attachment);

  // True once for each entry and purpose until the lock is next released.
  bool first_visit(Entry& entry, Visit purpose);

  // Between these two calls, entries may be pending on the construct and others may wait for it.
  void announce(InFlight& construct);
  void withdraw(InFlight& construct);

  static InFlight::Ticket ticket(InFlight& construct) { return {&construct, construct.serial_}; }

  // These release the lock meanwhile, and retire parked constructs on this thread.
  void wait_for(InFlight::Ticket ticket);
  bool wait_for_all_announced();  // False if there was none.

  // In a forked child: drops all that the parent's other threads were holding.
  void abandon_constructs();

  template <class Visitor>
  void for_each(Visitor&& visit) {
    for (auto next = table_.entries_.begin(); next != table_.entries_.end();)
      visit((next++)->second);
  }

 private:
  void on_locking() {
    table_.visit_ += 16;
    if (table_.reserver_) [[unlikely]]
      enter_reservation();
  }

  void enter_reservation();
  void revoke_permits(std::uint32_t bits);
  void recycle(Entries::node_type node);

  MappingTable& table_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace baton
