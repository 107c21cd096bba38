#include "sim/hsa/queue.h"

#include <atomic>
#include <cstring>
#include <utility>

#include "sim/core/choices.h"
#include "sim/core/counters.h"
#include "sim/core/report.h"
#include "sim/hsa/gpu.h"
#include "sim/hsa/runtime_thread.h"
#include "sim/hsa/topology.h"

namespace baton::sim::hsa {
namespace {

constexpr size_t kMostOverlappingPackets = 8;
constexpr uint64_t kInjectedFaultAddress = 0xdead000;

uint64_t next_queue_id = 0;

std::atomic_ref<uint32_t> header_of(Slot& slot) { return std::atomic_ref(slot.header_and_setup); }

bool is_published(Slot& slot) {
  return type_in_header(header_of(slot).load(std::memory_order_acquire)) != HSA_PACKET_TYPE_INVALID;
}

bool interpreter_can_run_kernels() {
  static bool warned = false;
  const std::string_view name = topology().architecture.name;
  if (topology().architecture.interpreted_as) return true;
  if (!std::exchange(warned, true)) {
    print_line("{} kernels are checked and traced, but NOT RUN", name);
  }
  return false;
}

}  // namespace

std::vector<std::unique_ptr<Queue>>& queues() {
  static auto& instance = *new std::vector<std::unique_ptr<Queue>>;
  return instance;
}

Queue::Queue(Gpu& gpu, uint32_t size, hsa_queue_type32_t type, ErrorCallback callback, void* data)
    : gpu_(gpu),
      error_callback_(callback),
      callback_data_(data),
      ring_(size),
      doorbell_(create_signal(0, /*has_interrupt=*/false)),
      starts_before_doorbell_(seed_has("packets start before the doorbell", 3)),
      frees_slots_late_(seed_has("the read index lags")) {
  for (Slot& slot : ring_) {
    std::memset(&slot, kPoisonByte, sizeof slot);
    slot.header_and_setup = HSA_PACKET_TYPE_INVALID;
  }
  doorbell_->doorbell_of = this;
  shared_.hsa_queue = {.type = type,
                       .features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
                       .base_address = ring_.data(),
                       .doorbell_signal = {doorbell_->handle},
                       .size = size,
                       .id = next_queue_id++};
  shared_.group_segment_aperture_base_hi = gfx9::kSharedAperture >> 32;
  shared_.private_segment_aperture_base_hi = gfx9::kPrivateAperture >> 32;
  scheduler().add(*this);
}

Queue::~Queue() {
  scheduler().remove(*this);
  destroy_signal(*doorbell_);
}

void Queue::notice_packets() {
  const uint64_t end = std::min(write_index(), read_index() + ring_.size());
  for (; noticed_ < end && is_published(slot_of(noticed_)); ++noticed_) {
    waiting_.push_back(std::make_unique<Packet>(slot_of(noticed_), noticed_, handle()->id, gpu_));
    waiting_.back()->is_profiled = is_profiled_;
    if (starts_before_doorbell_) scheduler().notify();
  }
}

void Queue::ring_doorbell(uint64_t packet_id) {
  count(Counter::doorbells);
  const uint64_t queue_id = handle()->id;
  if (packet_id >= write_index()) {
    violation("doorbell-value",
              "queue {} was rung with {} and its write index is {}; ring with the last packet's id",
              queue_id, packet_id, write_index());
  }
  if (handle()->type == HSA_QUEUE_TYPE_SINGLE && packet_id + 1 < rung_) {
    violation("doorbell-value", "single-producer queue {} was rung with {} after {}", queue_id,
              packet_id, rung_ - 1);
  }
  if (packet_id >= read_index() + ring_.size()) {
    violation("ring-overrun",
              "packet {} does not fit in queue {}: it has {} slots and read index {}", packet_id,
              queue_id, ring_.size(), read_index());
  }
  if (packet_id >= noticed_ && !is_published(slot_of(packet_id))) {
    violation("unpublished-slot", "queue {} was rung for packet {}, whose header is still INVALID",
              queue_id, packet_id);
  }
  rung_ = std::max(rung_, packet_id + 1);
  scheduler().notify();
}

bool Queue::is_stopped() const { return suspended_ || gpu_.is_halted(); }

bool Queue::can_launch_next() const {
  if (waiting_.empty()) return false;
  const Packet& next = *waiting_.front();
  if (next.id >= rung_ && !starts_before_doorbell_) return false;
  if (launched_.empty()) return true;
  return !next.has_barrier_bit() && launched_.back().packet->is_dispatch() &&
         launched_.size() < kMostOverlappingPackets;
}

void Queue::check_slot(const Packet& packet) {
  if (packet.id < read_index()) return;
  const Slot& slot = slot_of(packet.id);
  if (std::memcmp(&slot.dispatch, &packet.slot.dispatch, sizeof slot.dispatch) == 0) return;
  if (write_index() > packet.id + ring_.size()) {
    violation("ring-overrun", "{} was overwritten before the read index passed it", packet.name());
  }
  violation("packet-changed", "{} changed after its header store", packet.name());
}

void Queue::free_slots_before(uint64_t packet_id) {
  for (uint64_t freed = read_index(); freed < packet_id; ++freed) {
    header_of(slot_of(freed)).store(HSA_PACKET_TYPE_INVALID, std::memory_order_release);
    shared_.read_dispatch_id = freed + 1;
  }
}

void Queue::launch_next() {
  Packet& packet = *launched_.emplace_back(std::move(waiting_.front())).packet;
  waiting_.pop_front();
  check_slot(packet);
  packet.check_kernargs();
  if (!frees_slots_late_) free_slots_before(packet.id + 1);
  gpu_.acquire(packet.acquire_scope());
}

bool Queue::can_advance(Launched& launched) {
  Packet& packet = *launched.packet;
  return packet.is_dispatch() ? packet.injected_failure != Failure::Hang
                              : packet.dependencies_are_met();
}

Step Queue::step() {
  if (is_stopped()) return Step::Idle;
  notice_packets();
  Step activity = Step::Idle;
  for (; can_launch_next(); activity = Step::Advanced) launch_next();

  turn_ += pick(launched_.size());
  for (size_t tried = 0; tried < launched_.size(); ++tried) {
    const size_t index = turn_++ % launched_.size();
    Launched& launched = launched_[index];
    if (!can_advance(launched)) {
      if (launched.packet->is_dispatch()) activity = std::max(activity, Step::Hung);
      continue;
    }
    if (!launched.packet->is_dispatch() || run_kernel(launched)) finish(index);
    return Step::Advanced;
  }
  return activity;
}

// True once the kernel has run to its end.
bool Queue::run_kernel(Launched& launched) {
  Packet& packet = *launched.packet;
  if (packet.injected_failure) {
    const std::string cause = packet.name() + " fails, as BATON_SIM_FAIL asks";
    if (packet.injected_failure == Failure::Trap) suspend(HSA_STATUS_ERROR_EXCEPTION, cause);
    if (packet.injected_failure == Failure::Lose) gpu_.lose();
    if (packet.injected_failure == Failure::Fault) {
      gpu_.raise_memory_fault(kInjectedFaultAddress, cause);
    }
    return false;
  }
  if (!interpreter_can_run_kernels()) return true;
  if (!launched.kernel) launched.kernel = std::make_unique<KernelRun>(packet, shared_, gpu_);
  const gfx9::Status status = launched.kernel->run_slice();
  if (status == gfx9::Status::faulted) report_fault(packet, launched.kernel->fault());
  return status == gfx9::Status::done;
}

void Queue::report_fault(const Packet& packet, const gfx9::Fault& fault) {
  const std::string cause = packet.name() + ": " + fault.message;
  switch (fault.kind) {
    case gfx9::FaultKind::memory:
      if (address_space().find_accessible(gpu_.number(), fault.address, 1)) {
        return gpu_.raise_memory_fault(fault.address, cause);
      }
      return gpu_.raise_memory_fault(
          fault.address,
          cause + "; " + address_space().explain_fault(gpu_.number(), fault.address, 1));
    case gfx9::FaultKind::trap:
      return suspend(HSA_STATUS_ERROR_EXCEPTION, cause);
    case gfx9::FaultKind::illegal_instruction:
      return suspend(static_cast<hsa_status_t>(HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION), cause);
    case gfx9::FaultKind::lds_overrun:
    case gfx9::FaultKind::scratch_overrun:
      violation("segment-overrun", "{}", cause);
    case gfx9::FaultKind::invalid_launch:
      violation("launch-size", "{}", cause);
    default:
      stop(cause);
  }
}

void Queue::suspend(hsa_status_t status, const std::string& cause) {
  print_line("queue error on device {}: {}", gpu_.number(), cause);
  if (error_callback_ == nullptr) stop("the queue has no error callback");
  suspended_ = true;
  allow_signals_to_be_overridden();
  post_callback([callback = error_callback_, status, queue = handle(), data = callback_data_] {
    callback(status, queue, data);
  });
}

void Queue::finish(size_t index) {
  Packet& packet = *launched_[index].packet;
  check_slot(packet);
  packet.check_kernargs();
  gpu_.release(packet.release_scope());
  if (packet.is_profiled) packet.completion.stamp(launched_[index].start_ticks);
  packet.completion.complete();
  free_slots_before(packet.id + 1);
  launched_[index].kernel = nullptr;
  launched_.erase(launched_.begin() + index);
  turn_ = index;
}

void Queue::require_drained(std::string_view rule) const {
  if (is_stopped()) return;
  const uint64_t queue_id = shared_.hsa_queue.id;
  if (noticed_ < write_index()) {
    violation("unpublished-slot", "slot {} of queue {} was reserved and never published", noticed_,
              queue_id);
  }
  if (const size_t unfinished = waiting_.size() + launched_.size(); unfinished > 0) {
    violation(rule, "queue {} still has {} unfinished packets", queue_id, unfinished);
  }
}

std::string Queue::describe_stall() {
  if (suspended_) return fmt::format("; queue {} is suspended after an error", handle()->id);
  if (!launched_.empty()) {
    Packet& packet = *launched_.back().packet;
    const std::string unmet = SignalUse::describe_unmet(packet.dependencies);
    return unmet.empty() ? "" : fmt::format("; {} waits for {}", packet.name(), unmet);
  }
  if (!waiting_.empty()) return fmt::format("; no doorbell covers {}", waiting_.front()->name());
  if (noticed_ >= write_index()) return {};
  return fmt::format("; slot {} of queue {} was reserved and never published", noticed_,
                     handle()->id);
}

}  // namespace baton::sim::hsa
