#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "sim/gfx9/interpreter.h"
#include "sim/gfx9/wave.h"

namespace baton::sim::gfx9 {

using Triple = std::array<uint32_t, 3>;

/// With "architected flat scratch" the hardware points each wave at its scratch. Without it, the
/// kernel works the address out from a buffer resource and an offset that it is given.
constexpr bool has_architected_scratch(Processor processor) {
  return processor != Processor::gfx90a;
}

/// One work-group's place in the grid. Those at the far edges may be smaller than the rest.
struct GroupShape {
  Triple id{};
  Triple size{};

  uint32_t work_items() const { return size[0] * size[1] * size[2]; }
  uint32_t waves() const { return (work_items() + kLanes - 1) / kLanes; }
};

/// A launch and its kernel descriptor: how the grid divides, and the state in which waves start.
/// Follows "Initial Kernel Execution State" in LLVM's AMDGPU usage guide.
class Kernel {
 public:
  /// Stops the run if the hardware could not launch this.
  Kernel(const Launch& launch, GlobalMemory& memory);

  uint64_t group_count() const;
  GroupShape group(uint64_t number) const;

  /// Sets the registers and scratch of a group's wave. No two live waves have the same `slot`.
  void start(Wave& wave, const GroupShape& group, uint32_t wave_in_group, uint32_t slot) const;

 private:
  struct Descriptor {
    uint32_t group_segment_fixed_size;
    uint32_t private_segment_fixed_size;
    uint32_t kernarg_size;
    uint32_t reserved_after_sizes;
    int64_t entry_offset;
    std::array<uint32_t, 5> reserved_after_entry;
    uint32_t resources3;
    uint32_t resources1;
    uint32_t resources2;
    uint16_t properties;
    uint16_t kernarg_preload;
    uint32_t reserved_at_end;
  };
  static_assert(sizeof(Descriptor) == 64);

  void check_launch() const;
  void check_descriptor() const;
  void preload_arguments(GlobalMemory& memory);
  void set_user_scalars(Wave& wave) const;
  void set_system_scalars(Wave& wave, const GroupShape& group, uint32_t wave_in_group) const;
  void set_vectors(Wave& wave, const GroupShape& group, uint32_t wave_in_group) const;

  Launch launch_;
  Descriptor descriptor_{};
  Triple groups_{};
  std::vector<uint32_t> preloaded_arguments_;
};

}  // namespace baton::sim::gfx9
