// Gathers what one construct copies in one direction, and turns it into a job's transfers:
// disjoint, in device order, clear of attached pointers, and marked where one copy can serve two.
#pragma once

#include "common/transfer/transfer_plan.h"
#include "runtime/program/read_only_memory.h"
#include "runtime/table/transaction.h"

namespace baton {

class CopyList {
 public:
  explicit CopyList(Direction direction) : direction_(direction) {}

  // The part of a host range that lies in the entry, around the entry's attached pointers.
  void add(Transaction& table, const Entry& entry, std::uintptr_t begin, std::size_t size);

  // A value for a place in an entry: an attached pointer's.
  void add_value(const Transaction& table, const Entry& entry, std::uintptr_t place,
                 std::span<const std::byte> value);

  // The first bytes of private storage, which lies in one of this construct's new blocks.
  void add_private(BlockCache::Block storage, std::uint32_t block_number,
                   std::span<const std::byte> value);

  bool empty() const { return ranges_.empty(); }

  // Constants are not copied back: they cannot have changed.
  bool is_constant(const void* host) { return constants_.contains(host); }

  // An item that no clause names is `tofrom` even if it is a constant, of whichever library.
  void expect_constants() { expects_constants_ = true; }

  // Leaves this list empty.
  void move_to(ReusedList<Transfer>& transfers);

 private:
  struct Range {
    std::byte* device;
    std::byte* host;
    std::size_t size;
    const void* allocation;   // Equal only for ranges in one allocation of the driver's.
    std::uint32_t new_block;  // Equal and not 0 only in a block that this construct allocated.
  };

  bool can_join(const Range& previous, const Range& next, std::size_t gap) const;

  const Direction direction_;
  ReusedList<Range> ranges_;
  ReadOnlyMemory constants_;
  bool expects_constants_ = false;
};

struct CopyLists {
  CopyList uploads{Direction::upload};
  CopyList downloads{Direction::download};
};

}  // namespace baton
