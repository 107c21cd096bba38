#include "sim/kfd/ring.h"

#include <bit>
#include <cerrno>

#include "sim/core/counters.h"
#include "sim/core/failures.h"
#include "sim/core/report.h"
#include "sim/kfd/aql_ring.h"
#include "sim/kfd/events.h"
#include "sim/kfd/machine.h"
#include "sim/kfd/sdma_ring.h"

namespace baton::sim::kfd {
namespace {

// What a doorbell holds between writes.
constexpr uint64_t kNotRung = UINT64_MAX;

bool gpu_is_halted[kMaxDevices];

using Rings = std::map<uint32_t, std::unique_ptr<Ring>>;

Rings& rings() {
  static Rings& instance = *new Rings;
  return instance;
}

std::unique_ptr<Ring> make_ring(const kfd_ioctl_create_queue_args& request) {
  switch (request.queue_type) {
    case KFD_IOC_QUEUE_TYPE_COMPUTE_AQL:
      return make_aql_ring(request);
    case KFD_IOC_QUEUE_TYPE_SDMA:
    case KFD_IOC_QUEUE_TYPE_SDMA_XGMI:
      return make_sdma_ring(request);
    default:
      stop(fmt::format("queues of type {} are not simulated", request.queue_type));
  }
}

}  // namespace

Ring::Ring(const kfd_ioctl_create_queue_args& request)
    : description_(request),
      gpu_(find_gpu(request.gpu_id)),
      view_(gpu_),
      doorbell_(buffers().doorbell(gpu_, request.queue_id)) {
  doorbell_ = kNotRung;
}

bool Ring::notice_doorbell() {
  const std::atomic_ref doorbell(doorbell_);
  if (doorbell.load() == kNotRung) return false;
  count(Counter::doorbells);
  on_doorbell(doorbell.exchange(kNotRung));
  return true;
}

Step Ring::step() {
  notice_doorbell();
  if (suspended_ || gpu_is_halted[gpu_]) return Step::Idle;
  try {
    return advance() ? Step::Advanced : Step::Polling;
  } catch (const PageFault& fault) {
    raise_memory_fault(fault.address, fmt::format("a packet of queue {} names {:#x}",
                                                  description_.queue_id, fault.address));
    return Step::Advanced;
  }
}

void Ring::raise_memory_fault(uint64_t address, const std::string& cause) {
  print_line("memory fault on device {}: {}; {}", gpu_, cause,
             buffers().explain_fault(gpu_, address));
  gpu_is_halted[gpu_] = true;
  write_stats();  // ROCr is likely to abort.
  raise_memory_event(gpu_, address);
}

void Ring::lose_gpu(const std::string& cause) {
  print_line("device {} is lost: {}", gpu_, cause);
  gpu_is_halted[gpu_] = true;
  write_stats();
  raise_reset_event(gpu_);
}

int create_ring(kfd_ioctl_create_queue_args& request) {
  const int gpu = find_gpu(request.gpu_id);
  if (gpu < 0 || !std::has_single_bit(request.ring_size)) return EINVAL;
  uint32_t id = 0;
  while (rings().contains(id)) ++id;
  if (id >= kDoorbellsPerGpu || is_exhausted(Failure::Queues)) return ENOMEM;
  request.queue_id = id;
  request.doorbell_offset = Buffers::doorbell_offset(gpu, id);
  try {
    scheduler().add(*rings().emplace(id, make_ring(request)).first->second);
  } catch (const PageFault&) {
    return EFAULT;
  }
  count(Counter::queues_created);
  scheduler().notify();
  return 0;
}

int update_ring(kfd_ioctl_update_queue_args& request) {
  const auto entry = rings().find(request.queue_id);
  if (entry == rings().end()) return EINVAL;
  // ROCr suspends a queue by giving it no share of the GPU.
  entry->second->set_suspended(request.queue_percentage == 0);
  scheduler().notify();
  return 0;
}

int destroy_ring(uint32_t id) {
  const auto entry = rings().find(id);
  if (entry == rings().end()) return EINVAL;
  scheduler().remove(*entry->second);
  rings().erase(id);
  count(Counter::queues_destroyed);
  return 0;
}

void notice_doorbells() {
  bool was_rung = false;
  for (const auto& [id, ring] : rings()) was_rung |= ring->notice_doorbell();
  if (!was_rung) return;
  scheduler().notify();
  scheduler().hurry();
}

}  // namespace baton::sim::kfd
