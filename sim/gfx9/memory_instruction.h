#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "sim/gfx9/access_watch.h"
#include "sim/gfx9/atomics.h"
#include "sim/gfx9/instruction.h"

namespace baton::sim::gfx9 {

/// How an instruction forms its addresses. `buffer` must name the wave's scratch.
enum class Addressing : uint8_t { flat, global, scratch, buffer, lds };

/// How bytes in memory correspond to bits in registers.
struct DataFormat {
  enum class Half : uint8_t { neither, low, high };

  uint8_t size = 0;
  bool sign_extends = false;
  Half half = Half::neither;  ///< The d16 opcodes touch only half of a register.
};

/// A load, store or atomic in each active lane.
struct MemoryInstruction final : Instruction {
  enum class Kind : uint8_t { load, store, atomic };

  /// One access a lane. ds_read2 and ds_write2 make two.
  struct Transfer {
    int32_t offset = 0;
    Operand registers;  ///< Loaded or stored; for an atomic, its data.
  };

  void execute(Wave& wave) const override;

  Kind kind = Kind::load;
  Addressing addressing = Addressing::flat;
  DataFormat format;
  Operand lane_address;
  Operand scalar_address;
  Operand resource;
  uint8_t transfer_count = 1;
  std::array<Transfer, 2> transfers;

  const AtomicOperation* atomic = nullptr;
  Operand second_data;
  Operand returned;  ///< Off if an atomic returns nothing.

  mutable std::optional<ValueUse> use;  ///< Of a load, once a watcher has needed it.
};

/// s_load_dword and its wider kin.
struct ScalarLoad final : Instruction {
  void execute(Wave& wave) const override;

  Operand destination;
  Operand base;
  Operand offset;
  int64_t further_offset = 0;

  mutable std::optional<ValueUse> use;
};

}  // namespace baton::sim::gfx9
