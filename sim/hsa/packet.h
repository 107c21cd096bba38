// A published AQL packet as the driver first saw it, and the rules on its contents.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/hsa/code_object.h"
#include "sim/hsa/signals.h"

namespace baton::sim::hsa {

class Gpu;

union alignas(64) Slot {
  uint32_t header_and_setup;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
};
static_assert(sizeof(Slot) == 64);

constexpr hsa_packet_type_t type_in_header(uint32_t header) {
  return static_cast<hsa_packet_type_t>(header & 0xff);
}

class Packet {
 public:
  // Counts and traces it. Stops the process if it breaks a rule.
  Packet(const Slot& published, uint64_t packet_id, uint64_t queue_id, Gpu& gpu);

  bool is_dispatch() const { return type() == HSA_PACKET_TYPE_KERNEL_DISPATCH; }
  bool has_barrier_bit() const {
    return ((slot.dispatch.header >> HSA_PACKET_HEADER_BARRIER) & 1) != 0;
  }
  hsa_fence_scope_t acquire_scope() const {
    return scope_at(HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE);
  }
  hsa_fence_scope_t release_scope() const {
    return scope_at(HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE);
  }
  uint64_t kernarg_address() const {
    return reinterpret_cast<uint64_t>(slot.dispatch.kernarg_address);
  }

  bool dependencies_are_met();
  // Stops the process if the kernel's arguments are no longer those that were published.
  void check_kernargs() const;
  // "packet 3 of queue 1 (kernel f)".
  std::string name() const;

  Slot slot;
  uint64_t id;
  std::vector<SignalUse> dependencies;
  SignalUse completion;
  const Symbol* kernel = nullptr;
  std::optional<Failure> injected_failure;
  bool is_profiled = false;

 private:
  hsa_packet_type_t type() const { return type_in_header(slot.header_and_setup); }
  hsa_fence_scope_t scope_at(int bit) const {
    return static_cast<hsa_fence_scope_t>((slot.dispatch.header >> bit) & 3);
  }
  std::string_view kernel_name() const;
  std::string_view current_kernargs() const;
  void check_header() const;
  void check_dispatch_sizes() const;
  void check_hidden_arguments() const;
  void accept_dispatch(Gpu& gpu);
  void accept_barrier();
  void write_trace(int device) const;

  uint64_t queue_id_;
  BlockUse code_block_;
  BlockUse kernarg_block_;
  std::string published_kernargs_;
};

}  // namespace baton::sim::hsa
