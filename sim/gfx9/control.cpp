// Scalar instructions other than arithmetic: branches, calls, barriers, clocks and special
// registers.
#include <atomic>
#include <chrono>
#include <string>

#include "sim/gfx9/bits.h"
#include "sim/gfx9/instruction.h"
#include "sim/gfx9/stop.h"

namespace baton::sim::gfx9 {
namespace {

using Custom = CustomInstruction;

constexpr uint64_t kShaderClockHertz = 1'700'000'000;
constexpr uint16_t kDebugTrap = 3;

void nothing(Wave&, const Custom&) {}

/// The interpreter has no caches, so only the host's own ordering is left to enforce.
void fence(Wave&, const Custom&) {
  static std::atomic<uint32_t> fences;
  fences.fetch_add(1, std::memory_order_seq_cst);
}

template <WaveState State>
void enter(Wave& wave, const Custom&) {
  wave.state = State;
}

void branch(Wave& wave, const Custom& instruction) {
  wave.program_counter += int64_t{static_cast<int16_t>(instruction.immediate)} * 4;
}

template <bool Wanted>
void branch_on_scc(Wave& wave, const Custom& instruction) {
  if (wave.scc == Wanted) branch(wave, instruction);
}

template <uint16_t Mask, bool WantsAnyLane>
void branch_on_mask(Wave& wave, const Custom& instruction) {
  if ((wave.pair(Mask) != 0) == WantsAnyLane) branch(wave, instruction);
}

void get_program_counter(Wave& wave, const Custom& instruction) {
  wave.write(instruction.operands[0], wave.program_counter);
}

void jump(Wave& wave, const Custom& instruction) {
  wave.program_counter = wave.read(instruction.operands[0]);
}

void call_indirect(Wave& wave, const Custom& instruction) {
  const uint64_t target = wave.read(instruction.operands[1]);
  get_program_counter(wave, instruction);
  wave.program_counter = target;
}

void call_relative(Wave& wave, const Custom& instruction) {
  get_program_counter(wave, instruction);
  branch(wave, instruction);
}

void trap(Wave&, const Custom& instruction) {
  // The trap handler resumes after a debug trap unless a debugger is attached.
  if (instruction.immediate != kDebugTrap) stop(FaultKind::trap, "the kernel trapped");
}

template <uint64_t Hertz>
void read_clock(Wave& wave, const Custom& instruction) {
  using Ticks = std::chrono::duration<int64_t, std::ratio<1, Hertz>>;
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  wave.write(instruction.operands[0], std::chrono::duration_cast<Ticks>(now).count());
}

/// The bits of a hardware register that s_getreg and s_setreg name.
struct HardwareField {
  enum Register : uint8_t { mode = 1, hardware_id = 4, memory_bases = 15 };

  explicit HardwareField(uint32_t immediate)
      : id(field(immediate, 0, 6)),
        offset(field(immediate, 6, 5)),
        width(field(immediate, 11, 5) + 1) {}

  uint32_t id;
  uint32_t offset;
  uint32_t width;
};

uint32_t hardware_register(const Wave& wave, uint32_t id) {
  switch (id) {
    case HardwareField::mode:
      return wave.mode;
    case HardwareField::hardware_id:
      return wave.hardware_id;
    case HardwareField::memory_bases:
      return (kSharedAperture >> 48) << 16 | kPrivateAperture >> 48;
    default:
      stop_for_lack_of("hardware register " + std::to_string(id));
  }
}

void get_hardware_register(Wave& wave, const Custom& instruction) {
  const HardwareField bits(instruction.immediate);
  wave.write(instruction.operands[0],
             field(hardware_register(wave, bits.id), bits.offset, bits.width));
}

void set_hardware_register(Wave& wave, const Custom& instruction) {
  const HardwareField bits(instruction.immediate);
  if (bits.id != HardwareField::mode) {
    stop_for_lack_of("writes to hardware register " + std::to_string(bits.id));
  }
  const uint32_t mask = low_bits<uint32_t>(bits.width) << bits.offset;
  const uint32_t value = wave.read(instruction.operands[0]) << bits.offset;
  wave.set_mode((wave.mode & ~mask) | (value & mask));
}

// While vector registers are indexed, M0 has the index in bits 0 to 7, and in bits 12 to 15 the
// operands to which it applies.
void set_register_index(Wave& wave, const Custom& instruction) {
  wave.scalars[kM0] = (wave.scalars[kM0] & ~0xffU) | (wave.read(instruction.operands[0]) & 0xff);
}

void set_indexed_operands(Wave& wave, uint32_t operands) {
  wave.scalars[kM0] = (wave.scalars[kM0] & ~0xf000U) | (operands & 0xf) << 12;
}

void start_indexing(Wave& wave, const Custom& instruction) {
  set_register_index(wave, instruction);
  set_indexed_operands(wave, instruction.immediate >> 8);
  wave.indexes_registers = true;
}

Operand offset_by_m0(const Wave& wave, Operand operand) {
  if (uint64_t{wave.scalars[kM0]} + operand.index + operand.dwords > kFlatScratch) {
    stop(FaultKind::illegal_instruction, "M0 indexes beyond the scalar registers");
  }
  operand.index += wave.scalars[kM0];
  return operand;
}

void move_from_indexed(Wave& wave, const Custom& instruction) {
  wave.write(instruction.operands[0], wave.read(offset_by_m0(wave, instruction.operands[1])));
}

void move_to_indexed(Wave& wave, const Custom& instruction) {
  wave.write(offset_by_m0(wave, instruction.operands[0]), wave.read(instruction.operands[1]));
}

constexpr CustomOpcode kControlOpcodes[] = {
    // Every instruction completes before the next starts, so there is nothing to wait for.
    {"s_waitcnt", nothing},
    {"s_nop", nothing},
    {"v_nop", nothing},
    {"ds_nop", nothing},
    {"s_setprio", nothing},
    {"s_wakeup", nothing},
    {"s_incperflevel", nothing},
    {"s_decperflevel", nothing},
    {"s_icache_inv", nothing},
    {"s_dcache_inv", fence},
    {"s_dcache_inv_vol", fence},
    {"s_dcache_wb", fence},
    {"s_dcache_wb_vol", fence},
    {"buffer_wbinvl1", fence},
    {"buffer_wbinvl1_vol", fence},
    {"buffer_wbl2", fence},
    {"buffer_invl2", fence},
    {"buffer_inv", fence},
    {"s_endpgm", enter<WaveState::ended>},
    {"s_barrier", enter<WaveState::at_barrier>},
    {"s_sleep", enter<WaveState::yielding>},
    {"s_trap", trap},
    {"s_branch", branch},
    {"s_cbranch_scc0", branch_on_scc<false>},
    {"s_cbranch_scc1", branch_on_scc<true>},
    {"s_cbranch_vccz", branch_on_mask<kVcc, false>},
    {"s_cbranch_vccnz", branch_on_mask<kVcc, true>},
    {"s_cbranch_execz", branch_on_mask<kExec, false>},
    {"s_cbranch_execnz", branch_on_mask<kExec, true>},
    {"s_getpc_b64", get_program_counter},
    {"s_setpc_b64", jump},
    {"s_swappc_b64", call_indirect},
    {"s_call_b64", call_relative},
    {"s_memtime", read_clock<kShaderClockHertz>},
    {"s_memrealtime", read_clock<kRealTimeClockHertz>},
    {"s_getreg_b32", get_hardware_register},
    {"s_setreg_b32", set_hardware_register},
    {"s_setreg_imm32_b32", set_hardware_register},
    {"s_set_gpr_idx_on", start_indexing},
    {"s_set_gpr_idx_off", [](Wave& wave, const Custom&) { wave.indexes_registers = false; }},
    {"s_set_gpr_idx_idx", set_register_index},
    {"s_set_gpr_idx_mode",
     [](Wave& wave, const Custom& instruction) {
       set_indexed_operands(wave, instruction.immediate);
     }},
    {"s_movrels_b32", move_from_indexed},
    {"s_movrels_b64", move_from_indexed},
    {"s_movreld_b32", move_to_indexed},
    {"s_movreld_b64", move_to_indexed},
};

}  // namespace

std::unique_ptr<Instruction> decode_control(Syntax& syntax) {
  const CustomOpcode* opcode = find_named(kControlOpcodes, syntax.mnemonic());
  if (opcode == nullptr) return nullptr;
  for (const char* spelling_of_immediate : {"vmcnt", "expcnt", "lgkmcnt", "hwreg", "gpr_idx"}) {
    syntax.take(spelling_of_immediate);
  }
  if (opcode->action == fence) {
    for (const char* scope_bit : {"sc0", "sc1"}) syntax.take(scope_bit);
  }
  return std::make_unique<CustomInstruction>(opcode->action, syntax);
}

}  // namespace baton::sim::gfx9
