// Lays out one construct's new device storage, with small pieces side by side in shared blocks so
// that one copy fills them and one brings them back.
#pragma once

#include "common/base/reused_list.h"
#include "common/memory/block_cache.h"

namespace baton {

class NewStorage {
 public:
  // In layout order, which keeps all uploads together, and all downloads. Only the start of a
  // mostly_scratch piece is uploaded. One that is `apart` shares no block.
  enum class Use : std::uint8_t { download, both, upload, mostly_scratch, scratch, apart };

  // What a piece stands for on the host: some bytes of the object that starts at `base`.
  struct Original {
    std::uintptr_t base;
    std::uintptr_t begin;
    std::size_t size;
  };

  struct Piece {
    Original original;
    Use use;
    std::uint32_t block_number = 0;  // Counts from 1.
    std::size_t offset = 0;
    BlockCache::Block storage;  // Each piece is released on its own.
  };

  void add(const Original& original, Use use) {
    pieces_.push_back({original, use});
    uses_ |= 1U << static_cast<unsigned>(use);
  }

  std::span<const Piece> pieces() const { return pieces_; }

  // Allocates all pieces or none. A region's pieces are all released together, so they share larger
  // blocks, and may waste more of them on alignment.
  Result<> allocate(BlockCache& memory, bool is_for_region);

  void clear();

 private:
  struct PlannedBlock {
    std::uint32_t number;
    std::uint32_t users = 0;
    std::size_t size = 0;
    std::size_t alignment = 1;
    BlockCache::Block storage;
  };

  void lay_out(bool is_for_region, std::size_t shared_bytes);

  ReusedList<Piece> pieces_;
  unsigned uses_ = 0;  // A bit for each that some piece has.
  ReusedList<PlannedBlock> blocks_;
};

}  // namespace baton
