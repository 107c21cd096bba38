#include "common/memory/block_cache.h"

#include <algorithm>
#include <bit>

#include "common/base/report.h"
#include "common/base/thresholds.h"

namespace baton {
namespace {

constexpr std::size_t largest_request = std::size_t{1} << 48;
constexpr std::size_t largest_small_block = 64 * KiB;
constexpr std::size_t driver_page_bytes = 4 * KiB;
constexpr std::size_t max_block_to_request_ratio = 4;

// To a multiple of an eighth of the power of two below the size, if that step is within bounds.
std::size_t round_up(std::size_t size, std::size_t largest_step) {
  if (size <= 128) return size <= 64 ? 64 : 128;
  const auto step = std::clamp(std::bit_floor(size - 1) / 8, allocation_alignment, largest_step);
  return (size + step - 1) & ~(step - 1);
}

std::size_t blocks_per_chunk(std::size_t block_size) {
  if (block_size > largest_small_block) return 1;
  return std::clamp(16 * block_size, 64 * KiB, 512 * KiB) / block_size;
}

}  // namespace

BlockCache::~BlockCache() {
  for (const auto& [base, chunk] : by_address_) give_back(*chunk);
}

Result<BlockCache::Block> BlockCache::allocate(std::size_t size, std::uint32_t users,
                                               std::size_t alignment) {
  if (std::max(size, alignment) > largest_request)
    return exhausted(size, "no device has that much");
  if (source_) [[unlikely]]
    return allocate_apart(size, users, alignment);
  if (alignment > allocation_alignment) {
    Block block = BATON_TRY(allocate(size + alignment, users));
    block.address += -reinterpret_cast<std::uintptr_t>(block.address) % alignment;
    return block;
  }
  const std::size_t rounded = round_up(std::max(size, alignment), driver_page_bytes);
  Lock lock(mutex_);
  const std::size_t largest_block = largest_block_for(rounded);
  const auto best = with_room_.lower_bound(rounded);
  if (best != with_room_.end() && best->first <= largest_block)
    return take_block(*best->second, rounded, users);

  // A size that has just outgrown an idle block may grow again, so it gets up to an eighth more.
  const bool is_growing = best != with_room_.begin() && std::prev(best)->first > rounded / 2;
  const std::size_t generous = round_up(rounded, largest_request);
  const bool adds_spare = is_growing && generous <= std::min(largest_block, cache_limit_);
  lock.unlock();
  auto fresh = allocate_chunk(rounded, adds_spare ? generous : rounded);
  if (!fresh && fresh.error().kind == ErrorKind::out_of_resources)
    return exhausted(size, fresh.error().message);
  if (!fresh) return Failure(std::move(fresh.error()));
  lock.lock();
  return adopt_chunk(*fresh, rounded, users);
}

[[gnu::cold]] Result<BlockCache::Block> BlockCache::allocate_apart(std::size_t size,
                                                                   std::uint32_t users,
                                                                   std::size_t alignment) {
  size = std::max<std::size_t>(size, 1);
  const auto usual = std::clamp<std::size_t>(std::bit_ceil(size), 64, allocation_alignment);
  const auto memory = source_->allocate(size, std::max(alignment, usual));
  if (!memory && memory.error().kind == ErrorKind::out_of_resources)
    return exhausted(size, memory.error().message);
  if (!memory) return Failure(memory.error());
  ChunkList fresh(1);
  fresh.front().base = static_cast<std::byte*>(*memory);
  fresh.front().block_size = size;
  fresh.front().slots = {{0, 1}};
  const Lock lock(mutex_);
  return adopt_chunk(fresh, size, users);
}

// Lists a new chunk, and takes its first block.
BlockCache::Block BlockCache::adopt_chunk(ChunkList& fresh, std::size_t size, std::uint32_t users) {
  Chunk& chunk = fresh.front();
  by_address_.emplace(chunk.base, &chunk);
  chunk.listing = with_room_.emplace(chunk.block_size, &chunk);
  chunk.position = fresh.begin();
  idle_.splice(idle_.end(), fresh);
  usage_.reserved += chunk.size();
  usage_.cached += chunk.size();
  return take_block(chunk, size, users);
}

std::size_t BlockCache::largest_block_for(std::size_t size) const {
  if (size <= largest_small_block || usage_.spare >= spare_limit_) return size;
  return std::min(max_block_to_request_ratio * size, size + (spare_limit_ - usage_.spare));
}

// When the driver runs out, this gives back the cache and asks for no more than is needed.
Result<BlockCache::ChunkList> BlockCache::allocate_chunk(std::size_t size, std::size_t block_size) {
  std::size_t count = blocks_per_chunk(block_size);
  auto memory = device_.allocate(kind_, block_size * count, allocation_alignment);
  if (!memory && memory.error().kind == ErrorKind::out_of_resources) {
    trim();
    block_size = size;
    count = 1;
    memory = device_.allocate(kind_, size, allocation_alignment);
  }

  ChunkList fresh(1);
  Chunk& chunk = fresh.front();
  chunk.base = static_cast<std::byte*>(BATON_TRY(std::move(memory)));
  chunk.block_size = block_size;
  chunk.slots.reserve(count);
  for (std::uint32_t slot = 0; slot < count; ++slot) chunk.slots.push_back({0, slot + 1});
  return fresh;
}

Failure BlockCache::exhausted(std::size_t size, std::string_view cause) {
  const Usage now = usage();
  return fail(ErrorKind::out_of_resources,
              "out of {} memory: {} ({} bytes) requested, {} in use, {} cached: {}",
              kind_ == MemoryKind::device ? "device" : "pinned host", format_bytes(size), size,
              format_bytes(now.in_use), format_bytes(now.reserved - now.in_use), cause);
}

BlockCache::Block BlockCache::take_block(Chunk& chunk, std::size_t size, std::uint32_t users) {
  const std::uint32_t slot = chunk.first_free;
  chunk.first_free = chunk.slots[slot].next_free;
  chunk.slots[slot].users = users;
  if (chunk.slots_in_use++ == 0) {
    busy_.splice(busy_.end(), idle_, chunk.position);
    usage_.cached -= chunk.size();
  }
  if (chunk.slots_in_use == chunk.slots.size()) chunk.unlisted = with_room_.extract(chunk.listing);
  chunk.spare_bytes = chunk.block_size - size;
  usage_.spare += chunk.spare_bytes;
  usage_.in_use += chunk.block_size;
  usage_.peak_in_use = std::max(usage_.peak_in_use, usage_.in_use);
  return {chunk.base + slot * chunk.block_size, &chunk};
}

void BlockCache::release(Block block, std::uint32_t users) {
  release_and_unlock(block, users, Lock(mutex_));
}

bool BlockCache::release_at(const void* address) {
  Lock lock(mutex_);
  Chunk* chunk = chunk_around(address);
  if (!chunk) return false;
  const std::size_t offset = static_cast<const std::byte*>(address) - chunk->base;
  if (offset % chunk->block_size != 0 || chunk->slots[offset / chunk->block_size].users == 0)
    return false;
  release_and_unlock({chunk->base + offset, chunk}, 1, std::move(lock));
  return true;
}

void BlockCache::release_and_unlock(Block block, std::uint32_t users, Lock lock) {
  Chunk& chunk = *block.chunk;
  const std::size_t slot = chunk.slot_of(block.address);
  chunk.slots[slot].users -= users;
  if (chunk.slots[slot].users > 0) return;
  chunk.slots[slot].next_free = std::exchange(chunk.first_free, slot);
  usage_.in_use -= chunk.block_size;
  usage_.spare -= chunk.spare_bytes;
  if (chunk.unlisted) chunk.listing = with_room_.insert(std::move(chunk.unlisted));
  if (--chunk.slots_in_use > 0) return;

  const auto budget =
      std::min(cache_limit_, std::max(always_cacheable_bytes, 2 * usage_.peak_in_use));
  // A chunk that cannot stay must not push the others out first.
  idle_.splice(chunk.size() > budget ? idle_.begin() : idle_.end(), busy_, chunk.position);
  usage_.cached += chunk.size();
  if (usage_.cached > budget) shrink_and_unlock(budget, std::move(lock));
}

void BlockCache::shrink_and_unlock(std::size_t cached_bytes, Lock lock) {
  ChunkList leaving;
  while (usage_.cached > cached_bytes) {
    const Chunk& chunk = idle_.front();
    usage_.cached -= chunk.size();
    usage_.reserved -= chunk.size();
    by_address_.erase(chunk.base);
    with_room_.erase(chunk.listing);
    leaving.splice(leaving.end(), idle_, idle_.begin());
  }
  lock.unlock();
  for (const Chunk& chunk : leaving) give_back(chunk);
}

void BlockCache::give_back(const Chunk& chunk) {
  if (source_) return source_->release(chunk.base);
  device_.release(kind_, chunk.base, chunk.size());
}

const BlockCache::Chunk* BlockCache::find_chunk(const void* address, std::size_t size) {
  const Lock lock(mutex_);
  const Chunk* chunk = chunk_around(address);
  if (!chunk) return nullptr;
  const std::size_t offset = static_cast<const std::byte*>(address) - chunk->base;
  return size <= chunk->size() - offset ? chunk : nullptr;
}

BlockCache::Chunk* BlockCache::chunk_around(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  const auto after = by_address_.upper_bound(byte);
  if (after == by_address_.begin()) return nullptr;
  Chunk* chunk = std::prev(after)->second;
  return byte < chunk->base + chunk->size() ? chunk : nullptr;
}

BlockCache::Usage BlockCache::usage() {
  const Lock lock(mutex_);
  return usage_;
}

}  // namespace baton
