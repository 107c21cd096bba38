#include "common/rpc/heap.h"

#include <algorithm>
#include <bit>

namespace baton::rpc {
namespace {

constexpr std::size_t smallest_block_bytes = 16;
constexpr std::size_t smallest_chunk_bytes = 64 << 10;

// Newer libcs cut small blocks from slabs of this size, and find a slab by rounding an address
// down.
constexpr std::size_t slab_bytes = 2 << 20;

// A power of two up to the size of a slab, and whole slabs from there on.
std::size_t block_size_for(std::size_t size) {
  if (size < slab_bytes) return std::bit_ceil(std::max(size, smallest_block_bytes));
  return (size + slab_bytes - 1) / slab_bytes * slab_bytes;
}

}  // namespace

Heap::~Heap() {
  for (const auto& [address, size] : chunks_) device_.release(MemoryKind::device, address, size);
}

std::uint64_t Heap::allocate(std::uint64_t size) {
  if (size > SIZE_MAX / 4) return 0;
  const std::size_t wanted = block_size_for(size);
  auto block = free_blocks_.lower_bound(wanted);
  if (block == free_blocks_.end() || block->first >= 2 * wanted) {
    add_blocks(wanted);
    block = free_blocks_.lower_bound(wanted);  // If the driver has run out, any larger one will do.
    if (block == free_blocks_.end()) return 0;
  }
  const auto [block_size, address] = *block;
  free_blocks_.erase(block);
  in_use_.emplace(address, block_size);
  return address;
}

void Heap::add_blocks(std::size_t block_size) {
  const std::size_t size = std::max(block_size, smallest_chunk_bytes);
  const auto chunk = device_.allocate(MemoryKind::device, size,
                                      size >= slab_bytes ? slab_bytes : allocation_alignment);
  if (!chunk) return;
  chunks_.push_back({*chunk, size});
  for (std::size_t at = 0; at < size; at += block_size)
    free_blocks_.emplace(block_size, reinterpret_cast<std::uintptr_t>(*chunk) + at);
}

Result<> Heap::release(std::uint64_t address) {
  if (address == 0) return {};
  const auto block = in_use_.extract(address);
  if (!block) return fail("free of {:#x}, which malloc did not return, or which is free", address);
  free_blocks_.emplace(block.mapped(), address);
  return {};
}

}  // namespace baton::rpc
