#include "plugins/amdgpu/hardware_queue.h"

#include <xmmintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <thread>

namespace baton::amdgpu {
namespace {

constexpr std::uint32_t max_hardware_queues = 128;
constexpr std::chrono::microseconds full_ring_pause{50};

// A packet's first word has its header, and is stored last.
using FirstWord = std::uint32_t;

void write_body(Packet& slot, const Packet& packet) {
  constexpr auto skipped = sizeof(FirstWord);
  std::memcpy(reinterpret_cast<std::byte*>(&slot) + skipped,
              reinterpret_cast<const std::byte*>(&packet) + skipped, sizeof packet - skipped);
}

void write_first_word(Packet& slot, const Packet& packet) {
  FirstWord word = 0;
  std::memcpy(&word, &packet, sizeof word);
  __atomic_store_n(reinterpret_cast<FirstWord*>(&slot), word, __ATOMIC_RELEASE);
}

// With HSA_ALLOCATE_QUEUE_DEV_MEM=1 the ring is write-combined device memory. There a release store
// may overtake earlier ones, unless a store fence parts them.
void write_packets(const hsa_queue_t& ring, std::uint64_t first_id,
                   std::span<const Packet> packets) {
  auto* slots = static_cast<Packet*>(ring.base_address);
  const std::uint64_t slot_mask = ring.size - 1;
  std::uint64_t id = first_id;
  for (const Packet& packet : packets) write_body(slots[id++ & slot_mask], packet);
  _mm_sfence();
  id = first_id;
  for (const Packet& packet : packets) write_first_word(slots[id++ & slot_mask], packet);
}

}  // namespace

Result<std::unique_ptr<HardwareQueue>> HardwareQueue::create(Gpu& gpu) {
  const auto& agent = gpu.agent;
  const auto size = std::bit_ceil(
      std::clamp(gpu.options.queue_packets, agent.min_queue_packets, agent.max_queue_packets));
  constexpr auto no_hint = std::numeric_limits<std::uint32_t>::max();
  hsa_queue_t* ring = nullptr;
  BATON_TRY(BATON_HSA_CALL(gpu.driver, hsa_queue_create, agent.handle, size, HSA_QUEUE_TYPE_MULTI,
                           Health::on_queue_error, &gpu.health, no_hint, no_hint, &ring));
  return std::make_unique<HardwareQueue>(gpu, ring);
}

[[gnu::flatten]] Result<> HardwareQueue::publish(std::span<const Packet> packets) {
  while (!packets.empty()) {
    const auto count = std::min<std::size_t>(packets.size(), handle()->size / 2);
    BATON_TRY(publish_run(packets.first(count)));
    packets = packets.subspan(count);
  }
  return {};
}

Result<> HardwareQueue::enable_profiling() {
  if (is_profiled_) return {};
  const std::lock_guard lock(mutex_);
  BATON_TRY(BATON_HSA_CALL(gpu_.driver, hsa_amd_profiling_set_profiler_enabled, handle(), 1));
  is_profiled_ = true;
  return {};
}

// Slots are reserved only when they are free, so giving up leaves no hole in the ring.
Result<> HardwareQueue::publish_run(std::span<const Packet> packets) {
  std::unique_lock lock(mutex_);
  if (!has_room_for(packets.size())) BATON_TRY(wait_for_room(packets.size(), &lock));
  const std::uint64_t id = gpu_.driver.hsa_queue_add_write_index_relaxed(handle(), packets.size());
  write_index_ = id + packets.size();
  // An interop queue has other producers, which may have taken that room.
  if (!has_room_for(0)) BATON_TRY(wait_for_room(0, nullptr));

  write_packets(*handle(), id, packets);
  gpu_.driver.hsa_signal_store_screlease(handle()->doorbell_signal,
                                         static_cast<hsa_signal_value_t>(write_index_ - 1));
  return {};
}

// One slot stays spare, as in AMD's own runtimes.
bool HardwareQueue::has_room_for(std::size_t packets) const {
  return write_index_ + packets < read_index_ + handle()->size;
}

// Nothing signals that a slot has become free, so this polls.
Result<> HardwareQueue::wait_for_room(std::size_t packets, std::unique_lock<std::mutex>* dropped) {
  const WaitLimit limit(gpu_);
  while (true) {
    read_index_ = gpu_.driver.hsa_queue_load_read_index_scacquire(handle());
    if (has_room_for(packets)) return {};
    if (dropped) dropped->unlock();
    std::this_thread::sleep_for(full_ring_pause);
    if (dropped) dropped->lock();
    if (limit.has_passed())
      gpu_.health.fail(fmt::format("the wait limit of {} s passed with a full queue of {} packets",
                                   gpu_.options.wait_limit.count(), handle()->size));
    BATON_TRY(gpu_.check_usable());
  }
}

HardwareQueuePool::HardwareQueuePool(Gpu& gpu)
    : gpu_(gpu),
      queues_(std::clamp(gpu.options.hardware_queues, 1U, max_hardware_queues)),
      limit_(queues_.size()) {}

Result<HardwareQueue*> HardwareQueuePool::acquire(HardwareQueue* previous) {
  if (previous && claim_if_idle(*previous)) return previous;
  if (HardwareQueue* idle = claim_idle()) return idle;
  if (count_ == limit_) return claim_least_used();

  const std::lock_guard lock(growth_mutex_);
  if (HardwareQueue* idle = claim_idle()) return idle;
  const std::size_t count = count_;
  if (count == limit_) return claim_least_used();
  auto created = HardwareQueue::create(gpu_);
  if (!created) {
    if (count == 0) return Failure(std::move(created.error()));
    limit_ = count;  // The driver has no more to give, and asking is slow.
    return claim_least_used();
  }
  queues_[count] = *std::move(created);
  queues_[count]->users_ = 1;
  count_ = count + 1;
  return queues_[count].get();
}

Result<HardwareQueue*> HardwareQueuePool::acquire_dedicated() {
  const std::lock_guard lock(growth_mutex_);
  for (const auto& queue : dedicated_)
    if (claim_if_idle(*queue)) return queue.get();
  dedicated_.push_back(BATON_TRY(HardwareQueue::create(gpu_)));
  dedicated_.back()->users_ = 1;
  return dedicated_.back().get();
}

bool HardwareQueuePool::claim_if_idle(HardwareQueue& queue) {
  std::uint32_t none = 0;
  return queue.users_.compare_exchange_strong(none, 1);
}

HardwareQueue* HardwareQueuePool::claim_idle() {
  for (const auto& queue : std::span(queues_).first(count_))
    if (claim_if_idle(*queue)) return queue.get();
  return nullptr;
}

HardwareQueue* HardwareQueuePool::claim_least_used() {
  HardwareQueue* best = queues_.front().get();
  for (const auto& queue : std::span(queues_).first(count_))
    if (queue->users_ < best->users_) best = queue.get();
  ++best->users_;
  return best;
}

}  // namespace baton::amdgpu
