#include "sim/hsa/kernel_run.h"

#include <algorithm>

#include "sim/core/choices.h"
#include "sim/core/counters.h"
#include "sim/core/report.h"
#include "sim/gfx9/access_watch.h"
#include "sim/hsa/gpu.h"
#include "sim/hsa/host_mappings.h"
#include "sim/hsa/topology.h"

namespace baton::sim::hsa {
namespace {

using gfx9::Access;
using gfx9::Region;

constexpr uint64_t kSliceInstructions = 8192;
// A kernel without a system-scope release has one store noted in each span of this many bytes.
constexpr uint64_t kStoreSamplingBytes = 1024;

uint64_t address_of(const void* object) { return reinterpret_cast<uint64_t>(object); }

Region in_place(uint64_t address, uint64_t size) {
  return {address, size, reinterpret_cast<std::byte*>(address)};
}

bool holds(const Region& region, uint64_t address) { return address - region.base < region.size; }

Region clip(const Region& region, RangeSet::Range range) {
  const uint64_t begin = std::max(region.base, range.begin);
  const uint64_t end = std::min(region.base + region.size, range.end);
  return {begin, end - begin, region.host + (begin - region.base)};
}

gfx9::Launch make_launch(const Packet& packet, const amd_queue_t& queue) {
  const hsa_kernel_dispatch_packet_t& dispatch = packet.slot.dispatch;
  return {.kernel_descriptor = dispatch.kernel_object,
          .kernarg_address = packet.kernarg_address(),
          .packet_address = address_of(&packet.slot),
          .queue_address = address_of(&queue),
          .dispatch_id = packet.id,
          .grid_size = {dispatch.grid_size_x, dispatch.grid_size_y, dispatch.grid_size_z},
          .group_size = {dispatch.workgroup_size_x, dispatch.workgroup_size_y,
                         dispatch.workgroup_size_z},
          .group_segment_size = dispatch.group_segment_size,
          .private_segment_size = dispatch.private_segment_size,
          .seed = pick(UINT64_MAX),
          .processor = topology().architecture.interpreted_as.value()};
}

}  // namespace

KernelRun::KernelRun(Packet& packet, amd_queue_t& queue, Gpu& gpu)
    : packet_(packet),
      queue_(queue),
      gpu_(gpu),
      code_(gpu.code_cache()),
      dispatch_(make_launch(packet, queue), *code_, *this) {}

gfx9::Status KernelRun::run_slice() {
  const Scheduler::Unlocked unlocked;
  const uint64_t before = dispatch_.instructions_executed();
  const gfx9::Status status = dispatch_.run(kSliceInstructions - pick(kSliceInstructions));
  count(Counter::wave_instructions, dispatch_.instructions_executed() - before);
  const AccessWatcher watcher = gfx9::access_watcher.load(std::memory_order_relaxed);
  if (watcher != nullptr && status == gfx9::Status::faulted &&
      fault().kind == gfx9::FaultKind::memory) {
    watcher({.address = fault().address, .has_faulted = true});
  }
  return status;
}

Region KernelRun::translate(uint64_t address, Access access) {
  if (access == Access::read) {
    for (const Region& region : {in_place(address_of(&packet_.slot), sizeof(Slot)),
                                 in_place(address_of(&queue_), sizeof queue_)}) {
      if (holds(region, address)) return region;
    }
  }
  const Block* block = find_block(address);
  if (access == Access::execute && (block == nullptr || block->tag != kCodeTag)) return {};
  if (block == nullptr) {
    const Region pageable = topology().xnack ? find_pageable(address, access) : Region{};
    return pageable.size == 0 ? pageable : fence_outside_memory(pageable, address, access);
  }
  const Region region{block->address, block->size, block->bytes};
  if (access == Access::execute) return region;
  return block->owner == gpu_.number() ? fence_own_memory(region, address, access)
                                       : fence_outside_memory(region, address, access);
}

Block* KernelRun::find_block(uint64_t address) {
  for (const BlockUse& block : blocks_) {
    if (block->contains(address, 1)) return block.get();
  }
  auto block = address_space().find_accessible(gpu_.number(), address, 1);
  return block ? blocks_.emplace_back(std::move(block)).get() : nullptr;
}

Region KernelRun::find_pageable(uint64_t address, Access access) {
  const bool writing = access == Access::write;
  std::vector<Region>& known = pageable_[writing ? 1 : 0];
  for (const Region& region : known) {
    if (holds(region, address)) return region;
  }
  const HostMapping mapping = find_host_mapping(address, writing);
  return known.emplace_back(in_place(mapping.begin, mapping.end - mapping.begin));
}

// Under a weak fence the region is narrowed, so that the interpreter asks again where it matters.
Region KernelRun::fence_own_memory(Region region, uint64_t address, Access access) {
  const bool writing = access == Access::write;
  if ((writing ? packet_.release_scope() : packet_.acquire_scope()) == HSA_FENCE_SCOPE_SYSTEM) {
    return region;
  }
  Incoherence& caches = gpu_.incoherence();
  const std::lock_guard lock(caches.mutex);
  if (writing) {
    caches.awaiting_release.insert({address, address + 1});
    return clip(region, {address, address + kStoreSamplingBytes});
  }
  if (caches.awaiting_acquire.intersects({address, address + 1})) {
    violation("acquire-scope",
              "{} reads {:#x}, which a copy wrote, with no system-scope acquire in between",
              packet_.name(), address);
  }
  return clip(region, caches.awaiting_acquire.gap_around(address));
}

Region KernelRun::fence_outside_memory(Region region, uint64_t address, Access access) {
  if (access == Access::write) {
    if (packet_.release_scope() == HSA_FENCE_SCOPE_SYSTEM) return region;
    violation("release-scope",
              "{} writes host or peer memory at {:#x} without a system-scope release",
              packet_.name(), address);
  }
  if (packet_.acquire_scope() == HSA_FENCE_SCOPE_SYSTEM) return region;
  // Arguments are uncached. The compiler may widen a load past their end.
  constexpr uint64_t kWidestLoad = 64;
  const uint64_t kernargs = packet_.kernarg_address();
  const uint64_t size = packet_.kernel->kernel->kernarg_size;
  if (address - kernargs < size) return clip(region, {kernargs, kernargs + size + kWidestLoad});
  violation("acquire-scope", "{} reads host or peer memory at {:#x} without a system-scope acquire",
            packet_.name(), address);
}

}  // namespace baton::sim::hsa
