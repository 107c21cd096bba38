#include "common/engine/device_context.h"

#include <algorithm>
#include <cstdlib>

namespace baton {
namespace {

// The most that the blocks in use may have to spare, which nothing else can then allocate.
constexpr std::uint64_t spare_share_of_device = 128;
constexpr std::size_t max_spare_pinned_bytes = 32 * MiB;

std::size_t device_cache_limit(const DeviceInfo& info, const Settings& settings) {
  return settings.thresholds.cached_bytes.value_or(info.memory_bytes /
                                                   default_cached_share_of_device);
}

std::size_t host_cache_limit(const Settings& settings) {
  return std::min<std::size_t>(settings.thresholds.cached_bytes.value_or(max_cached_pinned_bytes),
                               max_cached_pinned_bytes);
}

}  // namespace

DeviceContext::DeviceContext(std::unique_ptr<v2::Device> device, DeviceInfo info,
                             v2::DeviceProperties properties, PinTable& pins,
                             const Settings& settings)
    : device_(std::move(device)),
      info_(std::move(info)),
      properties_(std::move(properties)),
      settings_(settings),
      pins_(pins),
      device_memory_(*device_, MemoryKind::device, device_cache_limit(info_, settings),
                     info_.memory_bytes / spare_share_of_device),
      pinned_memory_(*device_, MemoryKind::pinned, host_cache_limit(settings),
                     max_spare_pinned_bytes),
      shared_memory_(*device_, MemoryKind::shared, host_cache_limit(settings),
                     max_spare_pinned_bytes) {
  if (BlockSource* heap = properties_.runs_host_code ? sanitized_heap() : nullptr)
    device_memory_.keep_blocks_apart(*heap);
  // Registered after the driver's own handler, and so runs before it.
  std::atexit([] { exit_has_begun_ = true; });
}

void DeviceContext::trim() {
  device_memory_.trim();
  pinned_memory_.trim();
  shared_memory_.trim();
}

}  // namespace baton
