// A caching allocator over one kind of a device's memory. Any thread may call any method.
//
// Sizes round up to one of eight classes per doubling, so a block wastes under an eighth of its
// size or 256 B. Small blocks are cut from chunks of a single class; a large block is a chunk of
// its own. A chunk with no block in use stays cached, and the longest idle go back to the driver
// when the cache passes its limit or the driver runs out. Bookkeeping lives on the host, never in a
// block.
#pragma once

#include <array>
#include <list>
#include <map>
#include <mutex>

#include "baton/v2/plugin.h"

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
    std::size_t in_use = 0;    // Blocks handed out, at their rounded size.
    std::size_t cached = 0;    // Idle chunks.
    std::size_t reserved = 0;  // All chunks.
    std::size_t peak_in_use = 0;
    std::size_t driver_allocations = 0;
  };

  BlockCache(v2::Device& device, MemoryKind kind, std::size_t cache_limit);
  ~BlockCache();

  // The block is aligned to its size rounded up to a power of two, within 64 to 256, or to
  // `alignment`, a power of two, if that is more. It becomes free when all its users have released
  // it.
  Result<Block> allocate(std::size_t size, std::uint32_t users = 1, std::size_t alignment = 1);

  // The address may lie anywhere inside the block.
  void release(Block block, std::uint32_t users = 1);

  // Releases the block that starts at this address. False if none is in use there.
  bool release_at(const void* address);

  // The chunk around an address range, or null.
  const Chunk* find_chunk(const void* address, std::size_t size);

  // Gives all idle chunks back to the driver.
  void trim();

  Usage usage();

  // For holding the cache still across fork.
  std::mutex& mutex() { return mutex_; }

  static std::size_t rounded_size(std::size_t size);

 private:
  using ChunkList = std::list<Chunk>;
  static constexpr std::size_t class_count = 384;
  static constexpr std::size_t uncached_class = class_count - 1;

  Result<ChunkList> allocate_chunk(std::size_t size);
  Block take_block(Chunk& chunk, std::uint32_t users);
  void release_locked(Block block, std::uint32_t users, std::unique_lock<std::mutex>& lock);
  Chunk* chunk_around(const void* address);
  std::size_t cache_budget() const;
  void shrink_to(std::size_t cached_bytes, std::unique_lock<std::mutex>& lock);

  v2::Device& device_;
  const MemoryKind kind_;
  const std::size_t cache_limit_;

  std::mutex mutex_;
  Usage usage_;
  std::uint64_t clock_ = 0;
  ChunkList full_;
  std::map<const std::byte*, Chunk*> by_address_;
  std::array<ChunkList, class_count> with_room_;
};

struct BlockCache::Chunk {
  struct Slot {
    std::uint32_t users;
    std::uint32_t next_free;
  };

  std::byte* base;
  std::size_t block_size;
  std::size_t size_class;
  std::vector<Slot> slots;
  std::uint32_t first_free = 0;
  std::uint32_t slots_in_use = 0;
  std::uint64_t idle_since = 0;
  ChunkList::iterator position;

  std::size_t size() const { return block_size * slots.size(); }
};

}  // namespace baton
