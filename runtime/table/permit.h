// Lets one construct use open entries again and again without writing to them.
//
// The table grants a permit under its lock, and revokes it before any entry that it covers closes
// or gets another attached pointer. If the permit is in use just then, the table takes the
// construct's holds for it. So using any number of entries costs one compare-and-swap each way, on
// a word that other threads seldom touch.
#pragma once

#include "runtime/table/entry.h"

namespace baton {

class Permit {
 public:
  using Holds = std::vector<Held>;

  // Names one stretch from a grant to its revocation.
  using Term = std::uint64_t;

  // Under the table's lock, a permit that is valid stays so.
  bool is_valid(Term term) const {
    return term == term_ && state_.load(std::memory_order_relaxed) != nullptr;
  }

  // The holds were granted in that term, and must stay as they are until the use has ended.
  bool try_use(Term term, const Holds& holds) {
    const void* expected = this;
    return term == term_ &&
           state_.compare_exchange_strong(expected, &holds, std::memory_order_acquire);
  }

  // False if it was revoked meanwhile. The holds are then real, once the table's lock is free.
  bool try_end_use(const Holds& holds) {
    const void* expected = &holds;
    return state_.compare_exchange_strong(expected, this, std::memory_order_release);
  }

 private:
  friend class MappingTable;

  // Null while revoked, this permit while idle, and the holds while in use.
  std::atomic<const void*> state_ = nullptr;
  Term term_ = 0;          // Only the construct's own thread moves it.
  std::uint32_t bit_ = 0;  // In Entry::permits. Several permits may share one.
};

}  // namespace baton
