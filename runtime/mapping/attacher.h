// Points the device's copies of pointers at the device's copies of what they point to.
#pragma once

#include <deque>

#include "runtime/clauses/clauses.h"
#include "runtime/mapping/copy_list.h"

namespace baton {

// Call the methods in their order. The bytes that it lists for upload live here until `clear`.
class Attacher {
 public:
  // Part of the construct's look-up.
  static void require_entries(Transaction& table, const Clauses& clauses);

  // Once the construct has created its entries.
  void hold_entries(Transaction& table, const Clauses& clauses);

  // Once they have storage, and before the construct's own copies are listed, so that those go
  // around the pointers.
  void attach_mapped(Transaction& table, bool is_unified, CopyList& uploads);

  // A private item's first bytes: the host's, or a copy with its pointers translated.
  std::span<const std::byte> private_bytes(const Clauses& clauses, std::size_t index);

  void clear();

 private:
  struct Link {
    const PointerLink* clause;
    Entry* holder;   // Null if the pointer itself is not mapped.
    Entry* pointee;  // Null if what it points to is not.
    std::uintptr_t device_value = 0;
    bool is_uploaded = false;
  };

  static Link find_ends(EntryIndex& index, const PointerLink& clause);
  static bool should_attach(const Transaction& table, const Link& link, bool is_unified);

  ReusedList<Link> links_;

  // By the private item's index. A deque, so that adding one moves no other's bytes.
  std::deque<ReusedList<std::byte>> translated_privates_;
};

}  // namespace baton
