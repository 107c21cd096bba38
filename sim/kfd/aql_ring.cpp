#include "sim/kfd/aql_ring.h"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include <algorithm>
#include <utility>

#include "sim/core/choices.h"
#include "sim/core/counters.h"
#include "sim/core/failures.h"
#include "sim/core/report.h"
#include "sim/kfd/events.h"
#include "sim/kfd/machine.h"

namespace baton::sim::kfd {
namespace {

constexpr uint64_t kSliceInstructions = 8192;
constexpr uint64_t kInjectedFaultAddress = 0xdead000;

// ROCr's vendor packet, which runs a buffer of commands in the GPU's own PM4 language.
struct CommandBufferPacket {
  static constexpr uint16_t kFormat = 1;
  uint16_t header;
  uint16_t format;
  uint32_t jump_command;
  uint64_t address;
  uint32_t words_and_flags;
};

union AqlPacket {
  uint16_t header;
  hsa_kernel_dispatch_packet_t dispatch;  // Every kind has its completion signal in this place.
  hsa_barrier_and_packet_t barrier;
  CommandBufferPacket commands;
};
static_assert(sizeof(AqlPacket) == 64);

// The start of the area in which a queue's waves are saved. ROCr 6 says here how it wants to hear
// of exceptions.
struct SaveAreaHeader {
  uint32_t sizes[6];
  uint64_t exception_bits_address;
  uint32_t exception_event;
};

// What the packet processor tells ROCr through a queue's "inactive" signal, before it stalls.
constexpr int64_t kNeedsScratch = 1;
constexpr int64_t kScratchIsFree = 512;

// A wave's exception, as a value of that signal and as a bit for the save area's address.
struct WaveException {
  int64_t inactive_value;
  int64_t bit;
};
constexpr WaveException kTrap{0x8000'0000, 1 << 1};
constexpr WaveException kIllegalInstruction{0x4000'0000, 1 << 3};

uint8_t packet_type(uint16_t header) { return header & 0xff; }

// Decoded instructions, shared by all GPUs, since an address means the same to each.
std::shared_ptr<gfx9::CodeCache> current_code_cache() {
  static auto& cache = *new std::shared_ptr<gfx9::CodeCache>;
  static uint64_t generation = 0;
  const uint64_t now = buffers().code_generation;
  if (std::exchange(generation, now) != now || !cache) cache = std::make_shared<gfx9::CodeCache>();
  return cache;
}

class AqlRing final : public Ring {
 public:
  explicit AqlRing(const kfd_ioctl_create_queue_args& request)
      : Ring(request),
        lasting_view_(gpu_),
        queue_address_(request.read_pointer_address - offsetof(amd_queue_t, read_dispatch_id)),
        queue_(lasting_view_.at<amd_queue_t>(queue_address_)) {}

 private:
  enum class Stage { BetweenPackets, Started, NeedsScratch, FreesScratch, Failed };

  // With several producers the value means nothing: they may ring in any order.
  void on_doorbell(uint64_t) override { rung_ = queue_.write_dispatch_id; }

  bool advance() override {
    switch (stage_) {
      case Stage::BetweenPackets:
        return start_packet();
      case Stage::Started:
        return continue_packet();
      case Stage::NeedsScratch:
        return resume_if(inactive_signal().value == 0, Stage::Started);
      case Stage::FreesScratch:
        return resume_if(inactive_signal().value == 0 && !has_scratch_only_once(),
                         Stage::BetweenPackets);
      default:
        return false;
    }
  }

  bool resume_if(bool condition, Stage next) {
    if (condition) stage_ = next;
    return condition;
  }

  uint64_t slot_address() const {
    return description_.ring_base_address + next_ * sizeof(AqlPacket) % description_.ring_size;
  }
  std::atomic_ref<uint16_t> slot_header() {
    return std::atomic_ref(lasting_view_.at<uint16_t>(slot_address()));
  }
  amd_signal_t& inactive_signal() {
    return lasting_view_.at<amd_signal_t>(queue_.queue_inactive_signal.handle);
  }
  bool has_property(uint32_t property) const {
    return (std::atomic_ref(queue_.queue_properties).load() & property) != 0;
  }
  bool has_scratch_only_once() const { return has_property(AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE); }
  std::string packet_name() const {
    return fmt::format("packet {} of queue {}", next_, description_.queue_id);
  }

  bool start_packet() {
    if (next_ >= rung_ || packet_type(slot_header().load()) == HSA_PACKET_TYPE_INVALID)
      return false;
    packet_ = lasting_view_.at<const AqlPacket>(slot_address());
    start_ticks_ = gpu_ticks();
    stage_ = Stage::Started;
    count(Counter::packets);
    switch (packet_type(packet_.header)) {
      case HSA_PACKET_TYPE_KERNEL_DISPATCH:
        note_dispatch();
        break;
      case HSA_PACKET_TYPE_BARRIER_AND:
      case HSA_PACKET_TYPE_BARRIER_OR:
        count(Counter::barrier_packets);
        trace("barrier device={} queue={}", gpu_, description_.queue_id);
        break;
      case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        run_commands();
        finish_packet();
        break;
      default:
        stop(fmt::format("{} has AQL type {}, which is not simulated", packet_name(),
                         packet_type(packet_.header)));
    }
    return true;
  }

  void note_dispatch() {
    const hsa_kernel_dispatch_packet_t& dispatch = packet_.dispatch;
    count(Counter::dispatches);
    note_device_used(gpu_);
    trace("dispatch device={} queue={} grid={}x{}x{} group={}x{}x{} lds={} scratch={}", gpu_,
          description_.queue_id, dispatch.grid_size_x, dispatch.grid_size_y, dispatch.grid_size_z,
          dispatch.workgroup_size_x, dispatch.workgroup_size_y, dispatch.workgroup_size_z,
          dispatch.group_segment_size, dispatch.private_segment_size);
    const std::optional<Failure> failure = next_dispatch_failure();
    if (!failure) return;
    stage_ = Stage::Failed;
    const std::string cause = packet_name() + " fails, as BATON_SIM_FAIL asks";
    if (failure == Failure::Trap) raise_exception(kTrap, cause);
    if (failure == Failure::Fault) raise_memory_fault(kInjectedFaultAddress, cause);
    if (failure == Failure::Lose) lose_gpu(cause);
  }

  // ROCr sends only one command, which empties the instruction caches after it has loaded code.
  void run_commands() {
    constexpr uint32_t kAcquireMemory = 0x58;
    const CommandBufferPacket& buffer = packet_.commands;
    if (buffer.format != CommandBufferPacket::kFormat) {
      stop(fmt::format("{} is a vendor packet of format {}, which is not simulated", packet_name(),
                       buffer.format));
    }
    for (uint32_t word = 0; word < (buffer.words_and_flags & 0xfffff);) {
      const uint32_t command = view_.at<const uint32_t>(buffer.address + 4 * word);
      if (const uint32_t opcode = command >> 8 & 0xff; opcode != kAcquireMemory) {
        stop(fmt::format("{} runs PM4 command {:#x}, which is not simulated", packet_name(),
                         opcode));
      }
      ++buffers().code_generation;
      word += 2 + (command >> 16 & 0x3fff);
    }
  }

  bool continue_packet() {
    if (packet_type(packet_.header) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
      run_kernel();
      return true;
    }
    if (!barrier_is_open()) return false;
    finish_packet();
    return true;
  }

  // A dependency that has been seen at 0 is struck out, since its signal may then be armed again.
  bool barrier_is_open() {
    bool has_met_one = false;
    bool has_met_all = true;
    for (hsa_signal_t& dependency : packet_.barrier.dep_signal) {
      if (dependency.handle == 0) continue;
      const bool is_met = view_.at<const amd_signal_t>(dependency.handle).value == 0;
      if (is_met) dependency.handle = 0;
      has_met_one |= is_met;
      has_met_all &= is_met;
    }
    return packet_type(packet_.header) == HSA_PACKET_TYPE_BARRIER_OR ? has_met_one : has_met_all;
  }

  // The interpreter keeps scratch of its own, but ROCr must go through providing it all the same.
  bool lacks_scratch() const {
    const uint32_t waves_with_scratch = queue_.compute_tmpring_size & 0xfff;
    const uint32_t needed = packet_.dispatch.private_segment_size;
    return needed > 0 && (waves_with_scratch == 0 || needed > queue_.scratch_wave64_lane_byte_size);
  }

  gfx9::Launch make_launch() const {
    const hsa_kernel_dispatch_packet_t& dispatch = packet_.dispatch;
    gfx9::Launch launch{.kernel_descriptor = dispatch.kernel_object,
                        .kernarg_address = reinterpret_cast<uint64_t>(dispatch.kernarg_address),
                        .packet_address = slot_address(),
                        .queue_address = queue_address_,
                        .dispatch_id = next_,
                        .group_segment_size = dispatch.group_segment_size,
                        .private_segment_size = dispatch.private_segment_size,
                        .seed = pick(UINT64_MAX),
                        .processor = machine().model.processor};
    launch.grid_size = {dispatch.grid_size_x, dispatch.grid_size_y, dispatch.grid_size_z};
    launch.group_size = {dispatch.workgroup_size_x, dispatch.workgroup_size_y,
                         dispatch.workgroup_size_z};
    return launch;
  }

  void run_kernel() {
    if (!kernel_ && lacks_scratch()) {
      count(Counter::scratch_requests);
      return stall(kNeedsScratch, Stage::NeedsScratch);
    }
    if (!kernel_) {
      code_ = current_code_cache();
      kernel_.emplace(make_launch(), *code_, view_);
    }
    const gfx9::Status status = run_slice();
    if (status == gfx9::Status::faulted) return report_fault(kernel_->fault());
    if (status == gfx9::Status::running) return;
    kernel_.reset();
    // ROCr lends a large scratch area for one dispatch only.
    if (has_scratch_only_once()) stall(kScratchIsFree, Stage::FreesScratch);
    finish_packet();
  }

  gfx9::Status run_slice() {
    const Scheduler::Unlocked unlocked;
    const uint64_t before = kernel_->instructions_executed();
    const gfx9::Status status = kernel_->run(kSliceInstructions - pick(kSliceInstructions));
    count(Counter::wave_instructions, kernel_->instructions_executed() - before);
    return status;
  }

  void stall(int64_t reason, Stage stage) {
    amd_signal_t& signal = inactive_signal();
    __atomic_store_n(&signal.value, reason, __ATOMIC_SEQ_CST);
    if (signal.event_mailbox_ptr != 0) set_event(signal.event_id);
    stage_ = stage;
  }

  void report_fault(const gfx9::Fault& fault) {
    const std::string cause = packet_name() + ": " + fault.message;
    switch (fault.kind) {
      case gfx9::FaultKind::memory:
        return raise_memory_fault(fault.address, cause);
      case gfx9::FaultKind::trap:
        return raise_exception(kTrap, cause);
      case gfx9::FaultKind::illegal_instruction:
        return raise_exception(kIllegalInstruction, cause);
      case gfx9::FaultKind::unsupported:
        stop(cause);
      default:
        violation(fault.kind == gfx9::FaultKind::invalid_launch ? "launch-size" : "segment-overrun",
                  "{}", cause);
    }
  }

  void raise_exception(const WaveException& exception, const std::string& cause) {
    print_line("queue error on device {}: {}", gpu_, cause);
    write_stats();  // ROCr may abort.
    const auto& header = view_.at<const SaveAreaHeader>(description_.ctx_save_restore_address);
    if (header.exception_bits_address == 0) return stall(exception.inactive_value, Stage::Failed);
    std::atomic_ref(view_.at<int64_t>(header.exception_bits_address)) |= exception.bit;
    set_event(header.exception_event);
    stage_ = Stage::Failed;
  }

  void finish_packet() {
    slot_header().store(HSA_PACKET_TYPE_INVALID);
    __atomic_store_n(&queue_.read_dispatch_id, ++next_, __ATOMIC_SEQ_CST);
    if (stage_ == Stage::Started) stage_ = Stage::BetweenPackets;
    if (const uint64_t address = packet_.dispatch.completion_signal.handle) {
      complete(view_.at<amd_signal_t>(address));
    }
    view_.forget();
  }

  void complete(amd_signal_t& signal) {
    if (has_property(AMD_QUEUE_PROPERTIES_ENABLE_PROFILING)) {
      signal.start_ts = start_ticks_;
      signal.end_ts = gpu_ticks();
    }
    // The host may destroy the signal as soon as its value changes.
    const bool interrupts = signal.event_mailbox_ptr != 0;
    const uint32_t event = signal.event_id;
    __atomic_fetch_sub(&signal.value, 1, __ATOMIC_SEQ_CST);
    if (interrupts) set_event(event);
  }

  GpuView lasting_view_;  // For what lives as long as the queue.
  const uint64_t queue_address_;
  amd_queue_t& queue_;
  uint64_t rung_ = 0;  // The packets before this one may start.
  uint64_t next_ = 0;  // The first packet that has not finished.
  Stage stage_ = Stage::BetweenPackets;
  AqlPacket packet_{};
  uint64_t start_ticks_ = 0;
  std::shared_ptr<gfx9::CodeCache> code_;
  std::optional<gfx9::Dispatch> kernel_;
};

}  // namespace

std::unique_ptr<Ring> make_aql_ring(const kfd_ioctl_create_queue_args& request) {
  return std::make_unique<AqlRing>(request);
}

}  // namespace baton::sim::kfd
