#include "common/memory/block_cache.h"

#include <algorithm>
#include <bit>

#include "common/base/report.h"
#include "common/base/thresholds.h"

namespace baton {
namespace {

constexpr std::size_t largest_request = std::size_t{1} << 48;
constexpr std::size_t largest_small_block = 128 * KiB;

struct SizeClass {
  std::size_t index;
  std::size_t block_size;
};

SizeClass classify(std::size_t size) {
  if (size <= 64) return {0, 64};
  if (size <= 128) return {1, 128};
  // The step is an eighth of the power of two below the size, but never under the alignment.
  const unsigned doubling = std::max<unsigned>(std::bit_width(size - 1), 12) - 12;
  const unsigned step_bits = doubling + 8;
  const std::size_t steps = ((size - 1) >> step_bits) + 1;
  return {1 + 8 * doubling + steps, steps << step_bits};
}

std::size_t blocks_per_chunk(std::size_t block_size) {
  if (block_size > largest_small_block) return 1;
  return std::clamp(16 * block_size, 64 * KiB, 512 * KiB) / block_size;
}

}  // namespace

BlockCache::BlockCache(v2::Device& device, MemoryKind kind, std::size_t cache_limit)
    : device_(device), kind_(kind), cache_limit_(cache_limit) {}

BlockCache::~BlockCache() {
  for (const auto& [base, chunk] : by_address_) device_.release(kind_, chunk->base, chunk->size());
}

std::size_t BlockCache::rounded_size(std::size_t size) { return classify(size).block_size; }

Result<BlockCache::Block> BlockCache::allocate(std::size_t size, std::uint32_t users,
                                               std::size_t alignment) {
  if (alignment > allocation_alignment && size <= largest_request) {
    Block block = BATON_TRY(allocate(size + alignment, users));
    block.address += -reinterpret_cast<std::uintptr_t>(block.address) % alignment;
    return block;
  }
  size = std::max(size, alignment);
  if (size <= largest_request) {
    const std::lock_guard lock(mutex_);
    if (auto& chunks = with_room_[classify(size).index]; !chunks.empty())
      return take_block(chunks.front(), users);
  }
  ChunkList fresh = BATON_TRY(allocate_chunk(size));
  Chunk& chunk = fresh.front();
  const std::lock_guard lock(mutex_);
  by_address_.emplace(chunk.base, &chunk);
  usage_.reserved += chunk.size();
  usage_.cached += chunk.size();
  ++usage_.driver_allocations;
  with_room_[chunk.size_class].splice(with_room_[chunk.size_class].begin(), fresh);
  return take_block(chunk, users);
}

// When the driver runs out, this gives back the cache, and then asks for no more than is needed.
[[gnu::noinline]] Result<BlockCache::ChunkList> BlockCache::allocate_chunk(std::size_t size) {
  const auto exhausted = [&](const std::string& cause) {
    const Usage now = usage();
    return fail(ErrorKind::out_of_resources,
                "out of {} memory: {} ({} bytes) requested, {} in use, {} cached: {}",
                kind_ == MemoryKind::device ? "device" : "pinned host", format_bytes(size), size,
                format_bytes(now.in_use), format_bytes(now.reserved - now.in_use), cause);
  };
  if (size > largest_request) return exhausted("no device has that much");

  SizeClass size_class = classify(size);
  std::size_t count = blocks_per_chunk(size_class.block_size);
  if (count == 1 && size_class.block_size > cache_limit_) size_class = {uncached_class, size};
  auto memory = device_.allocate(kind_, size_class.block_size * count, allocation_alignment);
  const auto ran_out = [&] {
    return !memory && memory.error().kind == ErrorKind::out_of_resources;
  };
  if (ran_out()) {
    trim();
    memory = device_.allocate(kind_, size_class.block_size * count, allocation_alignment);
  }
  if (ran_out() && size_class.block_size * count > size) {
    size_class = {uncached_class, size};
    count = 1;
    memory = device_.allocate(kind_, size, allocation_alignment);
  }
  if (ran_out()) return exhausted(memory.error().message);
  if (!memory) return Failure(memory.error());

  ChunkList fresh;
  Chunk& chunk = fresh.emplace_back(
      Chunk{static_cast<std::byte*>(*memory), size_class.block_size, size_class.index});
  chunk.position = fresh.begin();
  chunk.slots.reserve(count);
  for (std::uint32_t slot = 0; slot < count; ++slot) chunk.slots.push_back({0, slot + 1});
  return fresh;
}

BlockCache::Block BlockCache::take_block(Chunk& chunk, std::uint32_t users) {
  const std::uint32_t slot = chunk.first_free;
  chunk.first_free = chunk.slots[slot].next_free;
  chunk.slots[slot].users = users;
  if (chunk.slots_in_use++ == 0) usage_.cached -= chunk.size();
  if (chunk.slots_in_use == chunk.slots.size())
    full_.splice(full_.begin(), with_room_[chunk.size_class], chunk.position);
  usage_.in_use += chunk.block_size;
  usage_.peak_in_use = std::max(usage_.peak_in_use, usage_.in_use);
  return {chunk.base + slot * chunk.block_size, &chunk};
}

void BlockCache::release(Block block, std::uint32_t users) {
  std::unique_lock lock(mutex_);
  release_locked(block, users, lock);
}

void BlockCache::release_locked(Block block, std::uint32_t users,
                                std::unique_lock<std::mutex>& lock) {
  Chunk& chunk = *block.chunk;
  const std::size_t slot = (block.address - chunk.base) / chunk.block_size;
  chunk.slots[slot].users -= users;
  if (chunk.slots[slot].users > 0) return;
  chunk.slots[slot].next_free = std::exchange(chunk.first_free, slot);
  usage_.in_use -= chunk.block_size;
  auto& chunks = with_room_[chunk.size_class];
  if (chunk.slots_in_use-- == chunk.slots.size())
    chunks.splice(chunks.begin(), full_, chunk.position);
  if (chunk.slots_in_use > 0) return;

  usage_.cached += chunk.size();
  chunk.idle_since = ++clock_;
  if (chunk.size_class == uncached_class) {
    chunk.idle_since = 0;
    shrink_to(usage_.cached - chunk.size(), lock);
  } else if (usage_.cached > cache_budget()) {
    // Going well below the budget spreads the cost of the search over many releases.
    shrink_to(std::max(cache_budget() / 4 * 3, std::min(chunk.size(), cache_budget())), lock);
  }
}

bool BlockCache::release_at(const void* address) {
  std::unique_lock lock(mutex_);
  Chunk* chunk = chunk_around(address);
  if (!chunk) return false;
  const std::size_t offset = static_cast<const std::byte*>(address) - chunk->base;
  if (offset % chunk->block_size != 0 || chunk->slots[offset / chunk->block_size].users == 0)
    return false;
  release_locked({chunk->base + offset, chunk}, 1, lock);
  return true;
}

const BlockCache::Chunk* BlockCache::find_chunk(const void* address, std::size_t size) {
  const std::lock_guard lock(mutex_);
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

std::size_t BlockCache::cache_budget() const {
  return std::min(cache_limit_, std::max(always_cacheable_bytes, 2 * usage_.peak_in_use));
}

void BlockCache::trim() {
  std::unique_lock lock(mutex_);
  shrink_to(0, lock);
}

// Returns with the lock released: the driver may block in a release.
void BlockCache::shrink_to(std::size_t cached_bytes, std::unique_lock<std::mutex>& lock) {
  std::vector<Chunk*> idle;
  for (auto& chunks : with_room_)
    for (Chunk& chunk : chunks)
      if (chunk.slots_in_use == 0) idle.push_back(&chunk);
  std::ranges::sort(idle, {}, &Chunk::idle_since);

  ChunkList leaving;
  for (Chunk* chunk : idle) {
    if (usage_.cached <= cached_bytes) break;
    usage_.cached -= chunk->size();
    usage_.reserved -= chunk->size();
    by_address_.erase(chunk->base);
    leaving.splice(leaving.end(), with_room_[chunk->size_class], chunk->position);
  }
  lock.unlock();
  for (const Chunk& chunk : leaving) device_.release(kind_, chunk.base, chunk.size());
}

BlockCache::Usage BlockCache::usage() {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace baton
