#include "stock/stock_device.h"

#include <algorithm>
#include <ranges>

#include "common/base/report.h"

namespace baton::rtl {
namespace {

// It describes the block only while the device's count of releases stays the same.
struct LatestAllocation {
  const StockDevice* device;
  const void* address;
  std::size_t size;
  std::size_t block_size;
  std::uint64_t releases;
};

thread_local LatestAllocation latest_allocation{};

MemoryKind memory_kind(AllocationKind kind) {
  if (kind == AllocationKind::host) return MemoryKind::pinned;
  return kind == AllocationKind::shared ? MemoryKind::shared : MemoryKind::device;
}

}  // namespace

StockDevice::StockDevice(std::unique_ptr<DeviceContext> context, std::string name)
    : context_(std::move(context)),
      name_(std::move(name)),
      board_(context_->memory(MemoryKind::device)) {}

Result<StockImage*> StockDevice::load_and_wait(const OffloadImage& code,
                                               std::span<const abi::OldEntry> entries,
                                               const StockImage::Placement& placement) {
  auto image = BATON_TRY(StockImage::load_and_wait(*context_, code, entries, placement));
  const std::lock_guard lock(mutex_);
  return images_.emplace_back(std::move(image)).get();
}

void StockDevice::wait_for_destructors() {
  const std::lock_guard lock(mutex_);
  for (const auto& image : std::views::reverse(images_))
    if (const auto result = image->wait_for_own_destructors(); !result)
      report(fmt::format("warning: device destructors failed on {}: {}", name_,
                         result.error().message));
}

Result<void*> StockDevice::allocate(std::size_t size, AllocationKind kind) {
  BlockCache& memory = context_->memory(memory_kind(kind));
  // Stock does not tell maps from omp_target_alloc, whose blocks go to vendor libraries, and a
  // mapped struct may be over-aligned.
  const std::size_t aligned_size = std::max(size, allocation_alignment);
  const std::uint64_t releases = releases_.load();
  const BlockCache::Block block =
      BATON_TRY(context_->retry_after_trim([&] { return memory.allocate(aligned_size); }));
  latest_allocation = {this, block.address, size, block.chunk->block_size, releases};
  return block.address;
}

// Programs mix up the kinds of memory.
bool StockDevice::release(const void* address) {
  ++releases_;
  return context_->memory(MemoryKind::device).release_at(address) ||
         context_->memory(MemoryKind::pinned).release_at(address) ||
         context_->memory(MemoryKind::shared).release_at(address);
}

std::size_t StockDevice::dead_bytes_after(const void* address, std::size_t size) const {
  const LatestAllocation& latest = latest_allocation;
  const bool is_whole_block = latest.device == this && latest.address == address &&
                              latest.size == size && latest.releases == releases_.load();
  return is_whole_block ? latest.block_size - size : 0;
}

Result<bool> StockDevice::copy_and_wait(StockDevice& source, const Copy& copy) {
  v2::Device& owner = source.context().device();
  if (&source != this && !BATON_TRY(context_->device().reach(owner, copy.from))) return false;
  Job& job = peer_jobs_.take(*context_);
  auto copied = job.copy_and_wait({&copy, 1}, owner);
  peer_jobs_.give_back(job);
  BATON_TRY(std::move(copied));
  return true;
}

Result<InteropQueue*> StockDevice::interop_queue() {
  const std::lock_guard lock(mutex_);
  if (!interop_queue_) {
    interop_queue_ = BATON_TRY(context_->create_queue(QueueUse::interop));
    interop_ = {interop_queue_->native_handle()};
  }
  return &interop_;
}

}  // namespace baton::rtl
