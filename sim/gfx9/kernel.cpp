#include "sim/gfx9/kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <span>

#include "sim/gfx9/bits.h"
#include "sim/gfx9/stop.h"

namespace baton::sim::gfx9 {
namespace {

constexpr uint32_t kMaxGroupSize = 1024;
constexpr uint32_t kMaxLdsSize = 64 * 1024;
constexpr uint32_t kMaxUserScalars = 16;

/// How many user registers each of the first bits of a descriptor's properties asks for.
constexpr std::array<uint32_t, 7> kUserScalarsOfProperty = {4, 2, 2, 2, 2, 2, 1};
constexpr uint32_t kPropertyScratchResource = 1 << 0;
constexpr uint32_t kPropertyFlatScratchInit = 1 << 5;

/// A kernel that preloads arguments starts with this many bytes for firmware that cannot.
constexpr uint64_t kPreloadFallbackBytes = 256;

/// Kernels add a wave's offset to this address. It only names scratch; no memory lies there.
constexpr uint64_t kScratchBase = 0x0000'8000'0000'0000;
constexpr uint32_t kScratchWaveStride = 1024;

/// Words 1 to 3 of the scratch buffer resource: swizzled by dword across 64 lanes, unbounded.
constexpr uint32_t kResourceSwizzle = 1U << 31;
constexpr uint32_t kResourceRecords = 0xffff'ffff;
constexpr uint32_t kResourceFormat = 0x00e0'0000;

constexpr uint32_t low_word(uint64_t value) { return static_cast<uint32_t>(value); }
constexpr uint32_t high_word(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

/// Packs the values that a descriptor enables into consecutive scalar registers.
class ScalarPacker {
 public:
  ScalarPacker(Wave& wave, size_t first, uint32_t enabled)
      : next_(&wave.scalars[first]), enabled_(enabled) {}

  void add(unsigned enabling_bit, std::initializer_list<uint32_t> words) {
    if (field(enabled_, enabling_bit, 1) != 0) next_ = std::copy(words.begin(), words.end(), next_);
  }
  void add_pair(unsigned enabling_bit, uint64_t value) {
    add(enabling_bit, {low_word(value), high_word(value)});
  }
  void add_always(std::span<const uint32_t> words) {
    next_ = std::copy(words.begin(), words.end(), next_);
  }

 private:
  uint32_t* next_;
  uint32_t enabled_;
};

}  // namespace

Kernel::Kernel(const Launch& launch, GlobalMemory& memory) : launch_(launch) {
  std::memcpy(&descriptor_,
              memory.locate(launch.kernel_descriptor, sizeof descriptor_, Access::read),
              sizeof descriptor_);
  check_launch();
  check_descriptor();
  preload_arguments(memory);
  for (size_t axis = 0; axis < groups_.size(); ++axis) {
    const uint64_t size = launch.group_size[axis];
    groups_[axis] = (launch.grid_size[axis] + size - 1) / size;
  }
}

void Kernel::check_launch() const {
  const auto [x, y, z] = launch_.group_size;
  if (std::max({x, y, z}) > kMaxGroupSize || x * y * z == 0 || x * y * z > kMaxGroupSize) {
    stop(FaultKind::invalid_launch,
         fmt::format("a work-group of {} x {} x {} is not within 1 to {} work-items", x, y, z,
                     kMaxGroupSize));
  }
  if (launch_.group_segment_size > kMaxLdsSize) {
    stop(FaultKind::invalid_launch, fmt::format("a group segment of {} bytes exceeds the LDS's {}",
                                                launch_.group_segment_size, kMaxLdsSize));
  }
}

void Kernel::check_descriptor() const {
  if (has_architected_scratch(launch_.processor) &&
      (descriptor_.properties & (kPropertyScratchResource | kPropertyFlatScratchInit)) != 0) {
    stop(FaultKind::invalid_launch,
         "the kernel asks for scratch registers that a GPU with architected flat scratch lacks");
  }
  uint32_t wanted = field<uint32_t>(descriptor_.kernarg_preload, 0, 7);
  for (size_t bit = 0; bit < kUserScalarsOfProperty.size(); ++bit) {
    wanted += field<uint32_t>(descriptor_.properties, bit, 1) * kUserScalarsOfProperty[bit];
  }
  const uint32_t available = std::min(field(descriptor_.resources2, 1, 5), kMaxUserScalars);
  if (wanted > available) {
    stop(FaultKind::invalid_launch,
         fmt::format("the kernel asks for {} user registers, and has {}", wanted, available));
  }
}

void Kernel::preload_arguments(GlobalMemory& memory) {
  const uint64_t dwords = field<uint32_t>(descriptor_.kernarg_preload, 0, 7);
  const uint64_t first_dword = field<uint32_t>(descriptor_.kernarg_preload, 7, 9);
  preloaded_arguments_.resize(dwords);
  uint64_t address = launch_.kernarg_address + first_dword * sizeof(uint32_t);
  for (uint32_t& word : preloaded_arguments_) {
    std::memcpy(&word, memory.locate(address, sizeof word, Access::read), sizeof word);
    address += sizeof word;
  }
}

uint64_t Kernel::group_count() const { return uint64_t{groups_[0]} * groups_[1] * groups_[2]; }

GroupShape Kernel::group(uint64_t number) const {
  GroupShape shape;
  for (size_t axis = 0; axis < groups_.size(); ++axis) {
    shape.id[axis] = number % groups_[axis];
    number /= groups_[axis];
    const uint32_t full_size = launch_.group_size[axis];
    shape.size[axis] = std::min(full_size, launch_.grid_size[axis] - shape.id[axis] * full_size);
  }
  return shape;
}

void Kernel::start(Wave& wave, const GroupShape& group, uint32_t wave_in_group,
                   uint32_t slot) const {
  const uint32_t resources1 = descriptor_.resources1;
  wave.program_counter = launch_.kernel_descriptor + descriptor_.entry_offset;
  if (!preloaded_arguments_.empty()) wave.program_counter += kPreloadFallbackBytes;
  wave.state = WaveState::running;
  wave.scc = false;
  wave.indexes_registers = false;
  wave.hardware_id = slot;
  wave.set_mode(field(resources1, 12, 8) | field(resources1, 21, 1) * kModeClampNanToZero |
                field(resources1, 23, 1) * kModeIeee);
  // The hardware points a wave at its scratch only if the descriptor enables the private segment.
  const bool lacks_scratch =
      has_architected_scratch(launch_.processor) && field(descriptor_.resources2, 0, 1) == 0;
  wave.scratch.reset(lacks_scratch ? 0 : launch_.private_segment_size);
  wave.scratch_base = kScratchBase + slot * kScratchWaveStride;

  wave.scalars.fill(kPoison);
  set_user_scalars(wave);
  set_system_scalars(wave, group, wave_in_group);
  set_vectors(wave, group, wave_in_group);
}

void Kernel::set_user_scalars(Wave& wave) const {
  ScalarPacker packer(wave, 0, descriptor_.properties);
  packer.add(0, {low_word(kScratchBase), high_word(kScratchBase) | kResourceSwizzle,
                 kResourceRecords, kResourceFormat});
  packer.add_pair(1, launch_.packet_address);
  packer.add_pair(2, launch_.queue_address);
  packer.add_pair(3, launch_.kernarg_address);
  packer.add_pair(4, launch_.dispatch_id);
  packer.add_pair(5, kScratchBase);
  packer.add(6, {launch_.private_segment_size});
  packer.add_always(preloaded_arguments_);
}

void Kernel::set_system_scalars(Wave& wave, const GroupShape& group, uint32_t wave_in_group) const {
  const uint32_t user_scalars = field(descriptor_.resources2, 1, 5);
  const uint32_t first_wave_flag = wave_in_group == 0 ? 1U << 31 : 0;
  ScalarPacker packer(wave, user_scalars, descriptor_.resources2);
  packer.add(7, {group.id[0]});
  packer.add(8, {group.id[1]});
  packer.add(9, {group.id[2]});
  packer.add(10, {first_wave_flag | wave_in_group << 6 | group.waves()});
  if (!has_architected_scratch(launch_.processor)) {
    packer.add(0, {low_word(wave.scratch_base - kScratchBase)});
  }
}

void Kernel::set_vectors(Wave& wave, const GroupShape& group, uint32_t wave_in_group) const {
  wave.vector_count = (field(descriptor_.resources1, 0, 6) + 1) * 8;
  wave.first_accumulator =
      std::min<uint32_t>((field(descriptor_.resources3, 0, 6) + 1) * 4, wave.vector_count);
  wave.vectors.resize(wave.vector_count * kLanes);
  for (size_t first = 0; first < wave.vectors.size(); first += kLanes) {
    std::fill_n(&wave.vectors[first], kLanes, kPoison);
  }

  // v0 holds the work-item's x, y and z in 10 bits each, as far as the descriptor asks for them.
  const uint32_t id_bits = 10 * std::min(field(descriptor_.resources2, 11, 2) + 1, 3U);
  const uint32_t first_item = wave_in_group * kLanes;
  const uint32_t lanes = std::min<uint32_t>(kLanes, group.work_items() - first_item);
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    const uint32_t item = first_item + lane;
    const uint32_t row = item / group.size[0];
    const uint32_t ids =
        item % group.size[0] | (row % group.size[1]) << 10 | (row / group.size[1]) << 20;
    wave.vectors[lane] = field(ids, 0, id_bits);
  }
  wave.set_pair(kExec, low_bits<uint64_t>(lanes));
}

}  // namespace baton::sim::gfx9
