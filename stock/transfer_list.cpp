#include "stock/transfer_list.h"

#include <algorithm>

#include "common/base/thresholds.h"

namespace baton::rtl {

void TransferList::add(std::byte* device, std::byte* host, std::size_t size,
                       std::size_t dead_bytes) {
  items_.push_back({device, host, size, dead_bytes, items_.size()});
}

void TransferList::keep_latest() { keep(items_.back()); }

void TransferList::trust_latest() {
  if (Item& latest = items_.back(); latest.source == Source::untrusted)
    latest.source = Source::trusted;
}

void TransferList::keep_untrusted(std::size_t max_size) {
  for (Item& item : items_)
    if (item.source == Source::untrusted && item.size <= max_size) keep(item);
}

void TransferList::keep(Item& item) {
  item.source = Source::kept;
  item.kept_at = kept_bytes_.size();
  kept_bytes_.insert(kept_bytes_.end(), item.host, item.host + item.size);
}

void TransferList::plan(BlockCache& device_memory, ReusedList<Transfer>& transfers) {
  for (Item& item : items_)
    if (item.source == Source::kept) item.host = kept_bytes_.data() + item.kept_at;
  cut_overwritten_bytes();
  if (direction_ == Direction::download) std::ranges::sort(pieces_, {}, &Item::device);

  // Chunks may lie next to each other, but one copy cannot span two of the driver's allocations.
  const std::byte* chunk_end = nullptr;
  const Item* previous = nullptr;
  for (const Item& piece : pieces_) {
    bool joins = previous && may_span_gap(*previous, piece);
    if (joins && previous->device >= chunk_end) {
      const BlockCache::Chunk* chunk = device_memory.find_chunk(previous->device, previous->size);
      chunk_end = chunk ? chunk->base + chunk->size() : nullptr;
    }
    joins = joins && piece.device + piece.size <= chunk_end;
    transfers.push_back({piece.device, piece.host, piece.size, joins});
    previous = &piece;
  }
}

// Sweeps upwards over the destinations; at each address the latest item that covers it wins.
void TransferList::cut_overwritten_bytes() {
  pieces_.clear();
  std::ranges::sort(items_, {}, [this](const Item& item) { return destination(item); });
  const auto end_of = [this](const Item* item) { return destination(*item) + item->size; };
  auto next = items_.begin();
  std::byte* position = nullptr;
  while (next != items_.end() || !covering_.empty()) {
    if (covering_.empty()) position = destination(*next);
    for (; next != items_.end() && destination(*next) == position; ++next) {
      covering_.push_back(&*next);
      std::ranges::push_heap(covering_, {}, &Item::order);
    }
    const Item* winner = covering_.front();
    std::byte* const limit =
        next == items_.end() ? end_of(winner) : std::min(end_of(winner), destination(*next));
    add_piece(*winner, position - destination(*winner), limit - position);
    position = limit;
    while (!covering_.empty() && end_of(covering_.front()) <= position) {
      std::ranges::pop_heap(covering_, {}, &Item::order);
      covering_.pop_back();
    }
  }
}

void TransferList::add_piece(const Item& item, std::size_t offset, std::size_t size) {
  if (pieces_.empty() || pieces_.back().order != item.order)
    pieces_.push_back({item.device + offset, item.host + offset, 0, 0, item.order});
  pieces_.back().size += size;
  if (offset + size == item.size) pieces_.back().dead_bytes = item.dead_bytes;
}

bool TransferList::may_span_gap(const Item& previous, const Item& next) const {
  const std::byte* end = previous.device + previous.size;
  const std::size_t widest = direction_ == Direction::download
                                 ? max_copy_gap_bytes
                                 : std::min(previous.dead_bytes, max_copy_gap_bytes);
  return next.device >= end && next.device <= end + widest;
}

void TransferList::clear() {
  items_.clear();
  kept_bytes_.clear();
  if (kept_bytes_.capacity() > region_block_bytes) kept_bytes_.shrink_to_fit();
}

}  // namespace baton::rtl
