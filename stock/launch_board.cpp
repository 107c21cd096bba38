#include "stock/launch_board.h"

#include <algorithm>

namespace baton::rtl {
namespace {

// Empty for memory that is not the cache's, such as a variable in an image: stock never unmaps it.
std::span<const std::byte> block_around(BlockCache& memory, const std::byte* address) {
  const BlockCache::Chunk* chunk = memory.find_chunk(address, 1);
  if (!chunk) return {};
  return {address - (address - chunk->base) % chunk->block_size, chunk->block_size};
}

}  // namespace

void LaunchBoard::announce(Mark launch, std::span<const std::byte* const> addresses) {
  const std::lock_guard lock(mutex_);
  const auto free = std::ranges::find_if(notices_, &Mark::is_reached, &Notice::launch);
  Notice& notice = free == notices_.end() ? notices_.emplace_back() : *free;
  notice.launch = launch;
  notice.addresses.assign(addresses.begin(), addresses.end());
}

void LaunchBoard::wait_for_users(const std::byte* address, const Recorder& asker) {
  for (Mark user = find_user(address, asker); user.recorder; user = find_user(address, asker))
    user.wait();
}

Mark LaunchBoard::find_user(const std::byte* address, const Recorder& asker) {
  const std::lock_guard lock(mutex_);
  std::optional<std::span<const std::byte>> block;
  for (const auto& [launch, addresses] : notices_) {
    if (launch.recorder == &asker || launch.is_reached()) continue;
    if (!block) block = block_around(device_memory_, address);
    const auto used = std::ranges::lower_bound(addresses, block->data());
    if (used != addresses.end() && *used < block->data() + block->size()) return launch;
  }
  return {};
}

}  // namespace baton::rtl
