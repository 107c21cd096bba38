#include "sim/gfx9/memory_instruction.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "sim/gfx9/bits.h"
#include "sim/gfx9/stop.h"

namespace baton::sim::gfx9 {
namespace {

/// Every kind of address is first turned into a flat one.
using Addresses = std::array<uint64_t, kLanes>;
using Half = DataFormat::Half;

constexpr uint32_t kDword = 4;

bool is_in(uint64_t aperture, uint64_t address) { return address >> 32 == aperture >> 32; }

uint64_t read_lane(const uint32_t* rows, size_t lane, size_t size) {
  return size > kDword ? uint64_t{rows[kLanes + lane]} << 32 | rows[lane] : rows[lane];
}

/// The per-lane scratch offset that a buffer instruction's resource and scalar offset stand for.
uint32_t scratch_offset_of_buffer(const Wave& wave, const MemoryInstruction& instruction) {
  const uint64_t resource = wave.pair(instruction.resource.index);
  if (field(resource, 63, 1) == 0) stop_for_lack_of("buffers other than scratch");
  const uint64_t address =
      field(resource, 0, 48) + static_cast<uint32_t>(wave.read(instruction.scalar_address));
  const uint64_t offset = address - wave.scratch_base;
  if (offset % (kLanes * kDword) != 0 || offset >> 32 != 0) {
    stop(FaultKind::scratch_overrun, "a buffer address that is not in this wave's scratch",
         address);
  }
  return offset / kLanes;
}

/// The part of an address that all lanes share.
uint64_t common_address(const Wave& wave, const MemoryInstruction& instruction) {
  if (instruction.addressing == Addressing::buffer) {
    return scratch_offset_of_buffer(wave, instruction);
  }
  return wave.read(instruction.scalar_address);
}

void form_addresses(Wave& wave, const MemoryInstruction& instruction, int32_t offset,
                    Addresses& addresses) {
  static constexpr std::array<uint32_t, kLanes> kZeros{};
  const Operand& operand = instruction.lane_address;
  const uint32_t* low = operand.is_per_lane() ? wave.rows(operand) : kZeros.data();
  const uint32_t* high = operand.dwords == 2 ? low + kLanes : kZeros.data();
  const uint64_t common = common_address(wave, instruction) + offset;
  const LaneRange range(wave.exec());

  if (instruction.addressing == Addressing::flat || instruction.addressing == Addressing::global) {
    range.for_each(
        [&](size_t lane) { addresses[lane] = common + (uint64_t{high[lane]} << 32 | low[lane]); });
    return;
  }
  const uint64_t aperture =
      instruction.addressing == Addressing::lds ? kSharedAperture : kPrivateAperture;
  range.for_each(
      [&](size_t lane) { addresses[lane] = aperture | static_cast<uint32_t>(common + low[lane]); });
}

/// Reads or writes bytes at flat addresses for one instruction.
template <Access Direction>
class Port {
 public:
  Port(Wave& wave, Addressing addressing)
      : wave_(wave), has_apertures_(addressing != Addressing::global) {}

  bool is_scratch(uint64_t address) const {
    return has_apertures_ && is_in(kPrivateAperture, address);
  }

  /// For LDS and global memory, where a lane's bytes lie side by side.
  [[gnu::always_inline]] std::byte* locate(uint64_t address, size_t size) {
    if (!GlobalMemory::holds(region_, address, size)) {
      if (has_apertures_ && is_in(kSharedAperture, address)) {
        return wave_.lds->locate(address, size, Direction);
      }
      region_ = wave_.global->region_of(address, size, Direction);
    }
    return region_.host + (address - region_.base);
  }

  [[gnu::always_inline]] void transfer(size_t lane, uint64_t address, void* value, size_t size) {
    auto* bytes = static_cast<std::byte*>(value);
    if (!is_scratch(address)) return copy(locate(address, size), bytes, size);
    const size_t piece = std::min<size_t>(size, kDword);
    if (address % piece != 0) return transfer_unaligned_scratch(lane, address, bytes, size);
    for (size_t done = 0; done < size; done += piece) {
      copy(wave_.scratch.locate(lane, address + done, Direction), bytes + done, piece);
    }
  }

 private:
  [[gnu::always_inline]] static void copy(std::byte* memory, std::byte* value, size_t size) {
    if constexpr (Direction == Access::read) {
      std::memcpy(value, memory, size);
    } else {
      std::memcpy(memory, value, size);
    }
  }

  void transfer_unaligned_scratch(size_t lane, uint32_t address, std::byte* bytes, size_t size) {
    for (size_t done = 0; done < size; ++done) {
      copy(wave_.scratch.locate(lane, address + done, Direction), bytes + done, 1);
    }
  }

  Wave& wave_;
  bool has_apertures_;
  Region region_;
};

uint32_t merge_narrow_load(DataFormat format, uint32_t loaded, uint32_t old) {
  if (format.sign_extends) loaded = field<int32_t>(loaded, 0, format.size * 8);
  if (format.half == Half::low) return (old & 0xffff'0000) | (loaded & 0xffff);
  if (format.half == Half::high) return loaded << 16 | (old & 0xffff);
  return loaded;
}

template <size_t Size>
void load(Wave& wave, const MemoryInstruction& instruction, const Addresses& addresses,
          uint32_t* rows) {
  Port<Access::read> port(wave, instruction.addressing);
  for_each_lane(wave.exec(), [&](size_t lane) {
    std::array<uint32_t, (Size + kDword - 1) / kDword> words{};
    port.transfer(lane, addresses[lane], words.data(), Size);
    if constexpr (Size < kDword)
      words[0] = merge_narrow_load(instruction.format, words[0], rows[lane]);
    for (size_t word = 0; word < words.size(); ++word) rows[word * kLanes + lane] = words[word];
  });
}

template <size_t Size>
void store(Wave& wave, const MemoryInstruction& instruction, const Addresses& addresses,
           const uint32_t* rows) {
  Port<Access::write> port(wave, instruction.addressing);
  for_each_lane(wave.exec(), [&](size_t lane) {
    std::array<uint32_t, (Size + kDword - 1) / kDword> words{};
    for (size_t word = 0; word < words.size(); ++word) words[word] = rows[word * kLanes + lane];
    if (Size < kDword && instruction.format.half == Half::high) words[0] >>= 16;
    port.transfer(lane, addresses[lane], words.data(), Size);
  });
}

template <size_t Size>
void load_or_store(Wave& wave, const MemoryInstruction& instruction, const Addresses& addresses,
                   uint32_t* rows) {
  if (instruction.kind == MemoryInstruction::Kind::load) {
    load<Size>(wave, instruction, addresses, rows);
  } else {
    store<Size>(wave, instruction, addresses, rows);
  }
}

void move_data(Wave& wave, const MemoryInstruction& instruction, const Addresses& addresses,
               uint32_t* rows) {
  switch (instruction.format.size) {
    case 1:
      return load_or_store<1>(wave, instruction, addresses, rows);
    case 2:
      return load_or_store<2>(wave, instruction, addresses, rows);
    case 4:
      return load_or_store<4>(wave, instruction, addresses, rows);
    case 8:
      return load_or_store<8>(wave, instruction, addresses, rows);
    case 12:
      return load_or_store<12>(wave, instruction, addresses, rows);
    default:
      return load_or_store<16>(wave, instruction, addresses, rows);
  }
}

/// Returns the old value.
template <class Word, class Combine>
Word update_atomically(std::byte* memory, Combine combine) {
  const std::atomic_ref<Word> word(*reinterpret_cast<Word*>(memory));
  Word old = word.load();
  while (!word.compare_exchange_weak(old, combine(old))) {
  }
  return old;
}

void run_atomic(Wave& wave, const MemoryInstruction& instruction, const Addresses& addresses) {
  const AtomicOperation& atomic = *instruction.atomic;
  const size_t size = atomic.size;
  const uint32_t* data = wave.rows(instruction.transfers[0].registers);
  const uint32_t* second_data = atomic.has_second_data ? wave.rows(instruction.second_data) : data;
  Port<Access::write> port(wave, instruction.addressing);

  for_each_lane(wave.exec(), [&](size_t lane) {
    const uint64_t address = addresses[lane];
    if (address % size != 0) {
      stop(FaultKind::memory, fmt::format("misaligned atomic of {} bytes at {:#x}", size, address),
           address, Access::write);
    }
    const auto combine = [&](uint64_t old) {
      return atomic.combine(old, read_lane(data, lane, size), read_lane(second_data, lane, size));
    };
    uint64_t old = 0;
    if (port.is_scratch(address)) {
      Port<Access::read>(wave, instruction.addressing).transfer(lane, address, &old, size);
      uint64_t updated = combine(old);
      port.transfer(lane, address, &updated, size);
    } else if (size == kDword) {
      old = update_atomically<uint32_t>(port.locate(address, size), combine);
    } else {
      old = update_atomically<uint64_t>(port.locate(address, size), combine);
    }
    if (!instruction.returned.is_per_lane()) return;
    uint32_t* returned = wave.rows(instruction.returned);
    returned[lane] = static_cast<uint32_t>(old);
    if (size > kDword) returned[kLanes + lane] = old >> 32;
  });
}

void show_accesses(AccessWatcher watcher, Wave& wave, const MemoryInstruction& instruction,
                   const Addresses& addresses) {
  using Kind = MemoryInstruction::Kind;
  if (instruction.addressing != Addressing::flat && instruction.addressing != Addressing::global) {
    return;
  }
  SimulatedAccess access = {.size = instruction.format.size,
                            .reads = instruction.kind == Kind::load,
                            .writes = instruction.kind != Kind::load};
  if (instruction.kind == Kind::load) {
    if (!instruction.use) instruction.use = find_use_of(instruction, *wave.global);
    access.use = *instruction.use;
  } else if (instruction.kind == Kind::atomic) {
    access.size = instruction.atomic->size;
    access.reads = instruction.text.find("_add") != std::string::npos;
    access.use = ValueUse::computed;
  }
  for_each_lane(wave.exec(), [&](size_t lane) {
    access.address = addresses[lane];
    if (!is_in(kSharedAperture, access.address) && !is_in(kPrivateAperture, access.address)) {
      watcher(access);
    }
  });
}

}  // namespace

void MemoryInstruction::execute(Wave& wave) const {
  if (wave.exec() == 0) return;

  // A load may overwrite its own address registers, so all addresses are formed first.
  std::array<Addresses, 2> addresses;
  for (size_t index = 0; index < transfer_count; ++index) {
    form_addresses(wave, *this, transfers[index].offset, addresses[index]);
  }
  if (const AccessWatcher watcher = access_watcher.load(std::memory_order_relaxed)) {
    show_accesses(watcher, wave, *this, addresses[0]);
  }
  if (kind == Kind::atomic) return run_atomic(wave, *this, addresses[0]);
  for (size_t index = 0; index < transfer_count; ++index) {
    move_data(wave, *this, addresses[index], wave.rows(transfers[index].registers));
  }
}

void ScalarLoad::execute(Wave& wave) const {
  const uint64_t address = (wave.read(base) + wave.read(offset) + further_offset) / kDword * kDword;
  const size_t size = destination.dwords * kDword;
  if (const AccessWatcher watcher = access_watcher.load(std::memory_order_relaxed)) {
    if (!use) use = find_use_of(*this, *wave.global);
    // The compiler widens these loads, so only the first dword is sure to be wanted.
    watcher({.address = address, .size = kDword, .reads = true, .use = *use});
  }
  std::memcpy(&wave.scalars[destination.index], wave.global->locate(address, size, Access::read),
              size);
}

}  // namespace baton::sim::gfx9
