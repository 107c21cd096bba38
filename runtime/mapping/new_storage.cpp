#include "runtime/mapping/new_storage.h"

#include <algorithm>
#include <bit>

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
  std::size_t alignment = of_object;
  if (original.begin != original.base) {
    const std::size_t of_part = original.begin == 0 ? 1 : alignment_of(original.begin);
    alignment = is_for_region ? std::max(of_object, of_part)
                              : std::min(of_object, std::max(of_part, by_size));
  }
  return std::max(alignment, std::min(by_size, allocation_alignment));
}

}  // namespace

Result<> NewStorage::allocate(BlockCache& memory, bool is_for_region) {
  const std::size_t shared_bytes = is_for_region ? region_block_bytes : data_block_bytes;
  lay_out(is_for_region, memory.keeps_blocks_apart() ? 0 : shared_bytes);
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

// `shared_bytes` is the most that a shared block may hold.
[[gnu::noinline, gnu::flatten]] void NewStorage::lay_out(bool is_for_region,
                                                         std::size_t shared_bytes) {
  blocks_.clear();
  blocks_.reserve(pieces_.size());
  PlannedBlock* shared = nullptr;
  for (unsigned uses = uses_; uses != 0; uses &= uses - 1) {
    const auto use = static_cast<Use>(std::countr_zero(uses));
    const std::size_t largest_sharer = use == Use::apart ? 0 : shared_bytes / 4;
    for (Piece& piece : pieces_) {
      if (piece.use != use) continue;
      const Original& original = piece.original;
      const std::size_t size = std::max<std::size_t>(original.size, 1);
      const std::size_t alignment = alignment_for(original, is_for_region);
      // Part of an object keeps its place within the alignment: the kernel works from the base.
      const std::uintptr_t place = original.base == original.begin ? 0 : original.begin;
      const auto offset_after = [&](std::size_t used) {
        return used + ((place - used) & (alignment - 1));
      };
      PlannedBlock* block = size <= largest_sharer ? shared : nullptr;
      if (!block || offset_after(block->size) + size > shared_bytes) {
        block = &blocks_.push_back({.number = static_cast<std::uint32_t>(blocks_.size() + 1)});
        if (size <= largest_sharer) shared = block;
      }
      const std::size_t offset = offset_after(block->size);
      block->size = offset + size;
      block->alignment = std::max(block->alignment, alignment);
      ++block->users;
      piece.block_number = block->number;
      piece.offset = offset;
    }
  }
}

void NewStorage::clear() {
  pieces_.clear();
  blocks_.clear();
  uses_ = 0;
}

}  // namespace baton
