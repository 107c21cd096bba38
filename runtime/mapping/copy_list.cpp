#include "runtime/mapping/copy_list.h"

#include <algorithm>

#include "common/base/thresholds.h"

namespace baton {

void CopyList::push(const Entry& entry, std::uintptr_t begin, std::uintptr_t end,
                    std::uint32_t fresh_block) {
  begin = std::max(begin, entry.host_begin());
  end = std::min(end, entry.host_end());
  if (begin < end)
    ranges_.push_back({reinterpret_cast<std::byte*>(entry.translate(begin)),
                       reinterpret_cast<std::byte*>(begin), end - begin, allocation_of(entry),
                       fresh_block});
}

void CopyList::add_plain(const Entry& entry, std::uintptr_t begin, std::size_t size) {
  push(entry, begin, begin + size, 0);
}

void CopyList::add(const Entry& entry, std::uintptr_t begin, std::size_t size) {
  const std::uintptr_t end = begin + size;
  if (entry.has_attachments()) {
    const auto& attachments = *entry.attachments;
    const auto slot_end = [](const Entry::Attachment& each) { return each.slot + sizeof(void*); };
    for (auto next = std::ranges::upper_bound(attachments, begin, {}, slot_end);
         next != attachments.end() && next->slot < end; ++next) {
      push(entry, begin, next->slot, entry.fresh_block);
      begin = slot_end(*next);
    }
  }
  push(entry, begin, end, entry.fresh_block);
}

void CopyList::add_value(std::byte* device, const void* value, std::size_t size,
                         const void* allocation, std::uint32_t fresh_block) {
  if (size > 0) ranges_.push_back({device, byte_address(value), size, allocation, fresh_block});
}

void CopyList::merge_into(std::vector<Transfer>& transfers) {
  if (!std::ranges::is_sorted(ranges_, {}, &Range::device))
    std::ranges::sort(ranges_, {}, &Range::device);
  const Range* previous = nullptr;
  for (const Range& range : ranges_) {
    std::byte* const covered = previous ? transfers.back().device + transfers.back().size : nullptr;
    if (range.device >= covered) {
      const bool joins = previous && can_join(*previous, range, range.device - covered);
      transfers.push_back({range.device, range.host, range.size, joins});
    } else if (range.device + range.size > covered) {
      // Ranges overlap only within an entry, where host and device addresses run in step.
      transfers.back().size = range.device + range.size - transfers.back().device;
    }
    previous = &range;
  }
  ranges_.clear();
}

// A gap holds live data, which an upload must not touch, unless its block has only just been
// allocated. A download may read one inside an entry: those bytes go no further than staging.
bool CopyList::can_join(const Range& previous, const Range& next, std::size_t gap) const {
  if (previous.allocation != next.allocation || gap > max_copy_gap_bytes) return false;
  if (gap == 0 || (next.fresh_block != 0 && next.fresh_block == previous.fresh_block)) return true;
  return direction_ == Direction::download &&
         next.device - previous.device == next.host - previous.host;
}

}  // namespace baton
