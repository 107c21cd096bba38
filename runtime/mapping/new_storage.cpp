#include "runtime/mapping/new_storage.h"

#include <algorithm>
#include <bit>

namespace baton {
namespace {

// No type is aligned beyond its size, and GPUs gain nothing beyond allocation_alignment.
std::size_t alignment_for(std::size_t size) {
  return std::bit_ceil(std::clamp<std::size_t>(size, 16, allocation_alignment));
}

}  // namespace

Result<> NewStorage::allocate(BlockCache& memory, std::size_t shared_block_bytes) {
  std::uint32_t shared_block = 0;
  unsigned uses = 0;
  for (const Piece& piece : pieces_) uses |= 1U << static_cast<unsigned>(piece.use);
  for (; uses != 0; uses &= uses - 1)
    for (Piece& piece : pieces_)
      if (static_cast<int>(piece.use) == std::countr_zero(uses))
        place(piece, shared_block_bytes, shared_block);

  for (PlannedBlock& block : blocks_) {
    auto allocated = memory.allocate(block.size, block.users);
    if (!allocated) [[unlikely]] {
      release_first(&block - blocks_.data(), memory);
      clear();
      return Failure(std::move(allocated.error()));
    }
    block.storage = *allocated;
  }
  for (Piece& piece : pieces_) {
    const BlockCache::Block& storage = blocks_[piece.block - 1].storage;
    piece.storage = {storage.address + piece.offset, storage.chunk};
  }
  return {};
}

std::size_t NewStorage::bytes() const {
  std::size_t total = 0;
  for (const PlannedBlock& block : blocks_) total += block.size;
  return total;
}

bool NewStorage::try_allocate_again(BlockCache& memory) const {
  for (const PlannedBlock& block : blocks_) {
    const auto allocated = memory.allocate(block.size, block.users);
    if (allocated && *allocated == block.storage) continue;
    if (allocated) memory.release(*allocated, block.users);
    release_first(&block - blocks_.data(), memory);
    return false;
  }
  return true;
}

// In reverse, so that the cache hands the same blocks to the same requests next time.
void NewStorage::release_first(std::size_t count, BlockCache& memory) const {
  while (count-- > 0) memory.release(blocks_[count].storage, blocks_[count].users);
}

void NewStorage::place(Piece& piece, std::size_t shared_block_bytes, std::uint32_t& shared_block) {
  const std::size_t size = std::max<std::size_t>(piece.size, 1);
  const std::size_t alignment_mask = alignment_for(size) - 1;
  const auto offset_after = [&](std::size_t used) {
    return used + ((piece.like - used) & alignment_mask);
  };
  const bool shares = piece.use != Use::apart && size <= shared_block_bytes / 4;
  if (shares && shared_block != 0 &&
      offset_after(blocks_[shared_block - 1].size) + size <= shared_block_bytes) {
    piece.block = shared_block;
  } else {
    blocks_.emplace_back();
    piece.block = static_cast<std::uint32_t>(blocks_.size());
    if (shares) shared_block = piece.block;
  }
  PlannedBlock& block = blocks_[piece.block - 1];
  piece.offset = offset_after(block.size);
  block.size = piece.offset + size;
  ++block.users;
}

}  // namespace baton
