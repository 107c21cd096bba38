#include "runtime/mapping/new_storage.h"

#include <algorithm>
#include <bit>

#include "common/base/reuse.h"
#include "common/base/thresholds.h"

namespace baton {
namespace {

constexpr std::size_t max_alignment = 4 * KiB;

std::size_t alignment_of(std::uintptr_t address) {
  const std::uintptr_t bits = address | max_alignment;
  return bits & -bits;  // The lowest that is set.
}

// The compiler does not say how an object is aligned, so its address has to. Where that alignment
// is an accident, honouring it wastes room, which matters for storage that is kept for long. A
// small part of an object then gets only what both its own address and the object's have.
std::size_t alignment_for(const NewStorage::Original& original, bool is_for_region) {
  const std::size_t by_size = original.size >= max_alignment
                                  ? max_alignment
                                  : std::bit_ceil(std::max<std::size_t>(original.size, 16));
  const std::size_t of_object = original.base == 0 ? by_size : alignment_of(original.base);
  const std::size_t of_part = original.begin == 0 ? 1 : alignment_of(original.begin);
  return std::max(std::min(by_size, allocation_alignment),
                  is_for_region ? std::max(of_object, of_part)
                                : std::min(of_object, std::max(of_part, by_size)));
}

}  // namespace

Result<> NewStorage::allocate(BlockCache& memory, bool is_for_region) {
  blocks_.clear();
  std::uint32_t shared_block = 0;
  unsigned uses = 0;
  if (memory.keeps_blocks_apart()) [[unlikely]]
    for (Piece& piece : pieces_) piece.may_share = false;
  for (const Piece& piece : pieces_) uses |= 1U << static_cast<unsigned>(piece.use);
  for (; uses != 0; uses &= uses - 1)
    for (Piece& piece : pieces_)
      if (static_cast<int>(piece.use) == std::countr_zero(uses))
        place(piece, is_for_region, shared_block);

  for (PlannedBlock& block : blocks_) {
    auto allocated = memory.allocate(block.size, block.users, block.alignment);
    if (!allocated) [[unlikely]] {
      for (const Piece& piece : pieces_)
        if (const auto& taken = blocks_[piece.block_number - 1].storage; taken.chunk)
          memory.release(taken);
      return Failure(std::move(allocated.error()));
    }
    block.storage = *allocated;
  }
  for (Piece& piece : pieces_) {
    const BlockCache::Block& storage = blocks_[piece.block_number - 1].storage;
    piece.storage = {storage.address + piece.offset, storage.chunk};
  }
  return {};
}

void NewStorage::place(Piece& piece, bool is_for_region, std::uint32_t& shared_block) {
  const std::size_t shared_bytes = is_for_region ? region_block_bytes : data_block_bytes;
  const Original& original = piece.original;
  const std::size_t size = std::max<std::size_t>(original.size, 1);
  const std::size_t alignment = alignment_for(original, is_for_region);
  // Part of a struct or array keeps its place within the alignment: the kernel works from the base.
  const std::uintptr_t place = original.base == original.begin ? 0 : original.begin;
  const auto offset_after = [&](std::size_t used) {
    return used + ((place - used) & (alignment - 1));
  };
  const bool shares = piece.may_share && piece.use != Use::apart && size <= shared_bytes / 4;
  if (shares && shared_block != 0 &&
      offset_after(blocks_[shared_block - 1].size) + size <= shared_bytes) {
    piece.block_number = shared_block;
  } else {
    blocks_.emplace_back();
    piece.block_number = static_cast<std::uint32_t>(blocks_.size());
    if (shares) shared_block = piece.block_number;
  }
  PlannedBlock& block = blocks_[piece.block_number - 1];
  piece.offset = offset_after(block.size);
  block.size = piece.offset + size;
  block.alignment = std::max(block.alignment, alignment);
  ++block.users;
}

void NewStorage::clear() { clear_for_reuse(pieces_, blocks_); }

}  // namespace baton
