#include "runtime/mapping/copy_list.h"

#include <algorithm>

#include "common/base/thresholds.h"

namespace baton {

void CopyList::add(Transaction& table, const Entry& entry, std::uintptr_t begin, std::size_t size) {
  const std::uintptr_t end = std::min(begin + size, entry.end);
  const auto add_up_to = [&](std::uintptr_t limit) {
    if (begin < limit)
      add_value(table, entry, begin, {reinterpret_cast<const std::byte*>(begin), limit - begin});
  };
  begin = std::max(begin, entry.begin);
  while (entry.has_attachments && begin < end) {
    const auto* pointer = table.index().attachments().around(begin - sizeof(void*)).above;
    if (!pointer || pointer->address >= end) break;
    add_up_to(pointer->address);
    begin = pointer->address + sizeof(void*);
  }
  add_up_to(end);
}

void CopyList::add_value(const Transaction& table, const Entry& entry, std::uintptr_t place,
                         std::span<const std::byte> value) {
  ranges_.push_back({reinterpret_cast<std::byte*>(entry.translate(place)),
                     byte_address(value.data()), value.size(),
                     entry.storage.chunk ? static_cast<const void*>(entry.storage.chunk) : &entry,
                     table.is_created_here(entry) ? entry.block_number : 0});
}

void CopyList::add_private(BlockCache::Block storage, std::uint32_t block_number,
                           std::span<const std::byte> value) {
  if (value.empty()) return;
  ranges_.push_back(
      {storage.address, byte_address(value.data()), value.size(), storage.chunk, block_number});
}

[[gnu::noinline, gnu::flatten]] void CopyList::move_to(ReusedList<Transfer>& transfers) {
  if (ranges_.empty()) return;
  if (!std::ranges::is_sorted(ranges_, {}, &Range::device))
    std::ranges::sort(ranges_, {}, &Range::device);
  if (std::exchange(expects_constants_, false)) constants_.look_for_new_libraries();
  const bool skips_constants = direction_ == Direction::download;
  const Range* previous = nullptr;
  std::byte* covered = nullptr;
  for (const Range& range : ranges_) {
    if (skips_constants && is_constant(range.host)) continue;
    std::byte* const end = range.device + range.size;
    if (range.device >= covered) {
      const bool joins = previous && can_join(*previous, range, range.device - covered);
      transfers.push_back({range.device, range.host, range.size, joins});
      covered = end;
    } else if (end > covered) {
      // Ranges overlap only within an entry, where host and device addresses run in step.
      transfers.back().size += end - covered;
      covered = end;
    }
    previous = &range;
  }
  ranges_.clear();
}

// A gap holds live data, which an upload must not touch, unless its block has only just been
// allocated. A download may read one inside an entry: those bytes go no further than staging.
bool CopyList::can_join(const Range& previous, const Range& next, std::size_t gap) const {
  if (previous.allocation != next.allocation || gap > max_copy_gap_bytes) return false;
  if (gap == 0 || (next.new_block != 0 && next.new_block == previous.new_block)) return true;
  return direction_ == Direction::download &&
         next.device - previous.device == next.host - previous.host;
}

}  // namespace baton
