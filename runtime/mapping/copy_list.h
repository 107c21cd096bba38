// Gathers what one construct copies in one direction, and turns it into a job's transfers:
// disjoint, in device order, clear of attached pointers, and marked where one copy can serve two.
#pragma once

#include "common/transfer/transfer_plan.h"
#include "runtime/table/entry.h"

namespace baton {

class CopyList {
 public:
  explicit CopyList(Direction direction) : direction_(direction) {}

  // The part of a host range that lies in the entry. Without the table's lock, the entry must have
  // had no attachments when it was taken hold of.
  void add_plain(const Entry& entry, std::uintptr_t begin, std::size_t size);

  // The same, around the entry's attached pointers. Needs the table's lock.
  void add(const Entry& entry, std::uintptr_t begin, std::size_t size);

  // Bytes from elsewhere: a private variable, or an attached pointer's value.
  void add_value(std::byte* device, const void* value, std::size_t size, const void* allocation,
                 std::uint32_t fresh_block);

  // Leaves this list empty.
  void move_to(std::vector<Transfer>& transfers) {
    if (!ranges_.empty()) merge_into(transfers);
  }

  static const void* allocation_of(const Entry& entry) {
    return entry.chunk ? static_cast<const void*>(entry.chunk) : &entry;
  }

 private:
  struct Range {
    std::byte* device;
    std::byte* host;
    std::size_t size;
    const void* allocation;     // Equal only for ranges in one allocation of the driver's.
    std::uint32_t fresh_block;  // Equal and not 0 only in a block that this construct allocated.
  };

  void push(const Entry& entry, std::uintptr_t begin, std::uintptr_t end,
            std::uint32_t fresh_block);
  void merge_into(std::vector<Transfer>& transfers);
  bool can_join(const Range& previous, const Range& next, std::size_t gap) const;

  const Direction direction_;
  std::vector<Range> ranges_;
};

}  // namespace baton
