// The AQL packets of one batch, before they enter a ring. All ordering and fence policy is here.
#pragma once

#include <hsa/hsa.h>

#include <cstddef>
#include <span>
#include <vector>

namespace baton::amdgpu {

// Both kinds begin with the header and end with the completion signal.
union Packet {
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
};
static_assert(sizeof(Packet) == 64);
static_assert(offsetof(hsa_kernel_dispatch_packet_t, completion_signal) == 56);
static_assert(offsetof(hsa_barrier_and_packet_t, completion_signal) == 56);

class PacketList {
 public:
  static constexpr std::size_t signals_per_barrier = 5;

  // Starts a batch. Unless it follows earlier work in the ring, its packets have the barrier bit
  // only once one of its dispatches precedes them, so that batches which share a hardware queue can
  // overlap.
  void begin(bool after_earlier_work) {
    packets_.clear();
    barrier_bit_ = after_earlier_work ? barrier_flag : 0;
  }

  // Call between batches. Then one with that many dependencies allocates nothing.
  void reserve(std::size_t dependencies) {
    constexpr std::size_t other_packets = 7;  // Three dispatches, and barriers that are not full.
    constexpr std::size_t most_kept = 1024;
    if (packets_.capacity() > most_kept) packets_ = std::vector<Packet>();
    packets_.reserve(dependencies / signals_per_barrier + other_packets);
  }

  // Makes room for more packets of the same batch, once these are published.
  void clear() { packets_.clear(); }

  // Who reads what a dispatch writes, before the next one with a release of system scope.
  enum class Readers : std::uint8_t { anyone, later_dispatches };

  // The caller fills in all but the header. Every kernel reads host memory or may, if only the copy
  // kernel's list of pieces, so the acquire always has system scope.
  hsa_kernel_dispatch_packet_t& add_dispatch(Readers readers = Readers::anyone) {
    auto& packet = packets_.emplace_back().dispatch;
    packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH | barrier_bit_ |
                    (readers == Readers::anyone ? system_fences : fences_before_a_dispatch);
    barrier_bit_ = barrier_flag;
    return packet;
  }

  // Holds back all later packets until the signal is 0. It needs no fence: the dispatch behind it
  // has one.
  void add_dependency(hsa_signal_t signal) {
    if (packets_.empty() || !is_barrier(packets_.back()) || dependencies_ == signals_per_barrier)
      add_barrier();
    packets_.back().barrier.dep_signal[dependencies_++] = signal;
  }

  void add_barrier() {
    packets_.emplace_back().barrier.header = HSA_PACKET_TYPE_BARRIER_AND | barrier_bit_;
    dependencies_ = 0;
  }

  // Decrements the signal when the packets so far are complete, and leaves their fences as they
  // are.
  void signal_last_packet(hsa_signal_t signal) {
    packets_.back().barrier.completion_signal = signal;
    dependencies_ = signals_per_barrier;
  }

  // Decrements the signal when all of the batch so far is complete and visible to everyone.
  void signal_completion(hsa_signal_t signal) {
    if (packets_.empty()) add_barrier();
    auto& last = packets_.back().barrier;
    last.header = (last.header & ~fences_before_a_dispatch) | system_fences;
    signal_last_packet(signal);
  }

  hsa_signal_t& completion_signal(std::size_t place) {
    return packets_[place].barrier.completion_signal;
  }

  std::span<const Packet> packets() const { return packets_; }

 private:
  static constexpr std::uint16_t barrier_flag = 1 << HSA_PACKET_HEADER_BARRIER;
  static constexpr std::uint16_t system_fences =
      HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
      HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

  static constexpr std::uint16_t fences_before_a_dispatch =
      HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
      HSA_FENCE_SCOPE_AGENT << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

  static bool is_barrier(const Packet& packet) {
    return (packet.barrier.header & 0xff) == HSA_PACKET_TYPE_BARRIER_AND;
  }

  std::vector<Packet> packets_;
  std::size_t dependencies_ = 0;  // In the last barrier, which counts as full once it has a signal.
  std::uint16_t barrier_bit_ = 0;
};

}  // namespace baton::amdgpu
