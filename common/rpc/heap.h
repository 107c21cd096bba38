// The device memory behind a client's malloc. One thread at a time.
//
// The kernel that asks is still running, and a driver may wait for all kernels before it frees
// memory. So freed blocks are kept for reuse, and go back to the driver only with the heap.
#pragma once

#include <map>
#include <unordered_map>

#include "baton/v2/plugin.h"

namespace baton::rpc {

class Heap {
 public:
  explicit Heap(v2::Device& device) : device_(device) {}
  Heap(const Heap&) = delete;
  ~Heap();

  // The block's device address, or 0 if there is no room.
  std::uint64_t allocate(std::uint64_t size);

  // Fails unless the address is 0 or that of a block in use.
  Result<> release(std::uint64_t address);

 private:
  void add_blocks(std::size_t block_size);

  v2::Device& device_;
  std::vector<Global> chunks_;                             // What the driver has given.
  std::multimap<std::size_t, std::uint64_t> free_blocks_;  // Addresses by size.
  std::unordered_map<std::uint64_t, std::size_t> in_use_;  // Sizes by address.
};

}  // namespace baton::rpc
