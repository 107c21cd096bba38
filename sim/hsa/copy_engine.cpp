#include "sim/hsa/copy_engine.h"

#include <algorithm>
#include <cstring>

#include "sim/core/choices.h"
#include "sim/core/counters.h"
#include "sim/core/report.h"
#include "sim/hsa/gpu.h"
#include "sim/hsa/host_mappings.h"
#include "sim/hsa/topology.h"

namespace baton::sim::hsa {
namespace {

constexpr size_t kMaxDependencies = 5;
constexpr size_t kMostOverlappingCopies = 16;

void check_request(const CopyRequest& request) {
  if (request.size == 0) {
    violation("empty-copy", "a copy of 0 bytes never completes its signal {}",
              request.completion.handle);
  }
  if (request.dependencies.size() > kMaxDependencies) {
    violation("dependency-limit", "a copy has {} dependencies, and the driver has room for {}",
              request.dependencies.size(), kMaxDependencies);
  }
  const auto [low, high] = std::minmax(request.source, request.destination);
  if (high - low < request.size) {
    violation("overlapping-copy", "a copy of {} bytes from {:#x} to {:#x} overlaps itself",
              request.size, request.source, request.destination);
  }
}

}  // namespace

CopyEngine::~CopyEngine() {
  if (scheduled_) scheduler().remove(*this);
}

int CopyEngine::device() const { return gpu_ != nullptr ? gpu_->number() : kHost; }

void CopyEngine::submit(const CopyRequest& request) {
  check_request(request);
  const auto claim = [&](uint64_t address) {
    return BlockUse(address_space().find_accessible(device(), address, request.size));
  };
  Copy copy{request.destination, request.source, request.size, claim(request.destination),
            claim(request.source)};
  copy.completion = SignalUse(request.completion, SignalUse::Role::CopyCompletion);
  copy.is_profiled = profiles_copies;
  for (const hsa_signal_t dependency : request.dependencies) {
    copy.dependencies.emplace_back(dependency, SignalUse::Role::Dependency);
  }
  count(Counter::engine_copies);
  count(Counter::bytes_copied, request.size);
  if (tracing()) {
    trace("copy device={} engine={} bytes={} deps={} signal={}", device(), name_, request.size,
          SignalUse::list(copy.dependencies), copy.completion.handle());
  }
  copies_.push_back(std::move(copy));
  if (!scheduled_) scheduler().add(*this);
  scheduled_ = true;
  scheduler().notify();
}

size_t CopyEngine::count_ready_copies() {
  const size_t limit = std::min(copies_.size(), order_ == Order::Fifo ? 1 : kMostOverlappingCopies);
  size_t ready = 0;
  while (ready < limit && std::ranges::all_of(copies_[ready].dependencies, &SignalUse::is_met)) {
    ++ready;
  }
  return ready;
}

Step CopyEngine::step() {
  if (gpu_ != nullptr && gpu_->is_halted()) return Step::Idle;
  const size_t ready = count_ready_copies();
  if (ready == 0) return Step::Idle;
  const size_t index = pick(ready);
  execute(copies_[index]);
  copies_.erase(copies_.begin() + index);
  return Step::Advanced;
}

// Null, after raising a fault, if the engine may not touch the range.
std::byte* CopyEngine::reach(const BlockUse& block, uint64_t address, uint64_t size, bool writing) {
  auto* const same_address = reinterpret_cast<std::byte*>(address);
  if (gpu_ == nullptr) return same_address;
  std::string reason;
  if (block && (block->accessible_to & device_bit(device())) != 0) {
    std::byte* const bytes = block->bytes_at(address);
    if (block->kind != MemoryKind::Locked) return bytes;
    if (host_has_mapped(reinterpret_cast<uint64_t>(bytes), size)) return bytes;
    reason = "the program unmapped those pages while they were locked";
  } else if (topology().xnack && find_host_mapping(address, writing).contains(address, size)) {
    return same_address;
  } else {
    reason = address_space().explain_fault(device(), address, size);
  }
  gpu_->raise_memory_fault(
      address, fmt::format("a copy {} {} bytes at {:#x}, but {}", writing ? "writes" : "reads",
                           size, address, reason));
  return nullptr;
}

void CopyEngine::execute(Copy& copy) {
  const uint64_t start_ticks = system_ticks();
  const std::byte* source = reach(copy.source_block, copy.source, copy.size, /*writing=*/false);
  if (source == nullptr) return;
  std::byte* destination =
      reach(copy.destination_block, copy.destination, copy.size, /*writing=*/true);
  if (destination == nullptr) return;
  note_copy(copy.destination_block.get(), copy.destination, copy.source_block.get(), copy.source,
            copy.size);
  {
    const Scheduler::Unlocked unlocked;
    std::memmove(destination, source, copy.size);
  }
  if (copy.is_profiled) copy.completion.stamp(start_ticks);
  copy.completion.complete();
}

std::string CopyEngine::describe_stall() {
  if (copies_.empty()) return {};
  const std::string unmet = SignalUse::describe_unmet(copies_.front().dependencies);
  if (unmet.empty()) return {};
  return fmt::format("; the {} engine of device {} is held by a copy that waits for {}", name_,
                     device(), unmet);
}

}  // namespace baton::sim::hsa
