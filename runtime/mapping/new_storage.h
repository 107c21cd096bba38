// Lays out one construct's new device storage, with small pieces side by side in shared blocks so
// that one copy fills them and one brings them back.
#pragma once

#include <vector>

#include "common/memory/block_cache.h"

namespace baton {

class NewStorage {
 public:
  // In layout order, which keeps all uploads together, and all downloads. Only the start of a
  // mostly_scratch piece is uploaded.
  enum class Use : std::uint8_t { download, both, upload, mostly_scratch, scratch, apart };

  struct Piece {
    std::size_t size;
    std::uintptr_t like;  // The piece gets this address's position within its alignment.
    Use use;
    std::uint32_t block = 0;  // Counts from 1. Pieces with the same number share a block.
    std::size_t offset = 0;
    BlockCache::Block storage;  // Each piece is released on its own.
  };

  void clear() {
    pieces_.clear();
    blocks_.clear();
  }
  std::size_t size() const { return pieces_.size(); }
  std::size_t bytes() const;
  const Piece& operator[](std::size_t index) const { return pieces_[index]; }

  void add(std::size_t size, std::uintptr_t like, Use use) { pieces_.push_back({size, like, use}); }

  // Allocates all pieces or none. Those over a quarter of the block size get blocks of their own.
  Result<> allocate(BlockCache& memory, std::size_t shared_block_bytes);

  // Releases all pieces, none of which has been released on its own. The layout stays.
  void release_blocks(BlockCache& memory) const { release_first(blocks_.size(), memory); }

  // Allocates the layout's blocks anew, and keeps them only if they are the very same.
  bool try_allocate_again(BlockCache& memory) const;

 private:
  struct PlannedBlock {
    std::size_t size = 0;
    std::uint32_t users = 0;
    BlockCache::Block storage;
  };

  void release_first(std::size_t count, BlockCache& memory) const;
  void place(Piece& piece, std::size_t shared_block_bytes, std::uint32_t& shared_block);

  std::vector<Piece> pieces_;
  std::vector<PlannedBlock> blocks_;
};

}  // namespace baton
