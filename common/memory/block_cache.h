// A caching allocator over one kind of a device's memory. Any thread may call any method, and the
// driver is never called under the mutex. Bookkeeping lives on the host, never in a block.
//
// A block of up to 64 KiB is cut from a chunk of equal blocks; a larger one is a chunk of its own.
// Sizes round up by less than a page, so what fits in the device can be allocated. To serve sizes
// that keep changing, a large block may also have spare bytes, but all those in use together only
// up to a limit. A chunk with no block in use stays cached, and the longest idle go back to the
// driver when the cache passes its budget or the driver runs out.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "baton/v2/plugin.h"
#include "common/base/spin_lock.h"
#include "common/memory/block_source.h"

namespace baton {

class BlockCache {
 public:
  // One allocation from the driver.
  struct Chunk;

  struct Block {
    std::byte* address = nullptr;
    Chunk* chunk = nullptr;

    bool operator==(const Block&) const = default;
  };

  struct Usage {
    std::size_t in_use = 0;    // Blocks handed out, at their whole size.
    std::size_t spare = 0;     // The part of that beyond their rounded sizes.
    std::size_t cached = 0;    // Idle chunks.
    std::size_t reserved = 0;  // All chunks.
    std::size_t peak_in_use = 0;
  };

  BlockCache(v2::Device& device, MemoryKind kind, std::size_t cache_limit,
             std::size_t spare_limit = 0)
      : device_(device), kind_(kind), cache_limit_(cache_limit), spare_limit_(spare_limit) {}
  ~BlockCache();

  // From now on each block is a chunk of its own from the source, of the very size that was asked
  // for, and goes back as soon as it is released. Call before the first allocation.
  void keep_blocks_apart(BlockSource& source) {
    source_ = &source;
    cache_limit_ = 0;
  }
  bool keeps_blocks_apart() const { return source_ != nullptr; }

  // The block is aligned to its size rounded up to a power of two, within 64 to 256, or to
  // `alignment`, a power of two, if that is more. It becomes free when all its users have released
  // it.
  Result<Block> allocate(std::size_t size, std::uint32_t users = 1, std::size_t alignment = 1);

  // The address may lie anywhere inside the block.
  void release(Block block, std::uint32_t users = 1);

  static bool is_one_block(Block first, Block second);

  // Releases the block that starts at this address. False if none is in use there.
  bool release_at(const void* address);

  // The chunk around an address range, or null.
  const Chunk* find_chunk(const void* address, std::size_t size);

  // Gives all idle chunks back to the driver.
  void trim() { shrink_and_unlock(0, Lock(mutex_)); }

  Usage usage();

  // For holding the cache still across fork.
  SpinLock& mutex() { return mutex_; }

 private:
  using Lock = std::unique_lock<SpinLock>;
  using ChunkList = std::list<Chunk>;
  using ByBlockSize = std::multimap<std::size_t, Chunk*>;

  std::size_t largest_block_for(std::size_t size) const;
  Result<ChunkList> allocate_chunk(std::size_t size, std::size_t block_size);
  Result<Block> allocate_apart(std::size_t size, std::uint32_t users, std::size_t alignment);
  Block adopt_chunk(ChunkList& fresh, std::size_t size, std::uint32_t users);
  void give_back(const Chunk& chunk);
  Failure exhausted(std::size_t size, std::string_view cause);
  Block take_block(Chunk& chunk, std::size_t size, std::uint32_t users);
  void release_and_unlock(Block block, std::uint32_t users, Lock lock);
  void shrink_and_unlock(std::size_t cached_bytes, Lock lock);
  Chunk* chunk_around(const void* address);

  v2::Device& device_;
  const MemoryKind kind_;
  std::size_t cache_limit_;
  const std::size_t spare_limit_;
  BlockSource* source_ = nullptr;

  SpinLock mutex_;
  Usage usage_;
  ChunkList busy_;
  ChunkList idle_;  // The next to go comes first.
  ByBlockSize with_room_;
  std::map<const std::byte*, Chunk*> by_address_;
};

struct BlockCache::Chunk {
  struct Slot {
    std::uint32_t users;
    std::uint32_t next_free;
  };

  std::byte* base;
  std::size_t block_size;
  std::vector<Slot> slots;
  std::uint32_t first_free = 0;
  std::uint32_t slots_in_use = 0;
  std::size_t spare_bytes = 0;      // Of a large block that is in use.
  ChunkList::iterator position;     // Among the busy or the idle.
  ByBlockSize::iterator listing;    // While it has room.
  ByBlockSize::node_type unlisted;  // While it is full, so that listing it again allocates nothing.

  std::size_t size() const { return block_size * slots.size(); }

  // Chunks of several blocks are small, and a narrow division is the faster.
  std::uint32_t slot_of(const std::byte* address) const {
    return slots.size() == 1 ? 0
                             : static_cast<std::uint32_t>(address - base) /
                                   static_cast<std::uint32_t>(block_size);
  }
};

inline bool BlockCache::is_one_block(Block first, Block second) {
  return first.chunk == second.chunk &&
         first.chunk->slot_of(first.address) == first.chunk->slot_of(second.address);
}

}  // namespace baton
