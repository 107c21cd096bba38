// The encodings are those of Intel's manual, volume 2, chapter 2 and appendix A.
#include "runtime/observe/check/x86.h"

#include <algorithm>
#include <cstring>

namespace baton::observe::check::x86 {
namespace {

using enum Effect;

constexpr int longest_trail = 64;
constexpr Registers accumulator = 1;
constexpr Registers data_register = 4;

// What comes before the ModRM byte.
struct Opcode {
  enum class Prefix : std::uint8_t { none, x66, xf3, xf2 };

  unsigned map = 0;  // 1 for 0F, 2 for 0F 38, 3 for 0F 3A.
  unsigned byte = 0;
  Prefix prefix = Prefix::none;
  bool is_16_bit = false;
  bool is_wide = false;
  bool has_rex = false;
  bool is_vex = false;  // EVEX too.
  bool is_evex = false;
  bool is_masked = false;
  bool broadcasts = false;
  bool has_odd_addressing = false;
  unsigned reg_high = 0;
  unsigned index_high = 0;
  unsigned base_high = 0;
  unsigned third_register = 0;
  unsigned vector_bytes = 16;

  bool is_in(unsigned first, unsigned last) const { return byte >= first && byte <= last; }
  bool is_any(std::initializer_list<unsigned> bytes) const {
    return std::ranges::count(bytes, byte) > 0;
  }
  unsigned integer_bytes() const { return is_wide ? 8 : is_16_bit ? 2 : 4; }
  unsigned byte_or_integer() const { return byte & 1 ? integer_bytes() : 1; }
  unsigned float_bytes() const {
    return prefix == Prefix::xf3 ? 4 : prefix == Prefix::xf2 ? 8 : vector_bytes;
  }
};

// What an opcode does with the two operands that its ModRM byte names: `reg`, and `rm`, which may
// be memory.
struct Form {
  enum Flow : std::uint8_t {
    to_reg,       // reg = f(rm)
    into_reg,     // reg = f(reg, rm); with VEX, the third register stands for the input `reg`.
    onto_reg,     // reg = f(reg, third, rm)
    to_rm,        // rm = f(reg)
    into_rm,      // rm = f(rm, reg)
    reads_both,   //
    sets_rm,      // In these three, `reg` is part of the opcode.
    changes_rm,   //
    reads_rm,     //
    address_only  // reg = the address
  };
  enum Banks : std::uint8_t { general, vector, vector_reg, vector_rm };

  Effect effect = unknown;
  Flow flow = to_reg;
  unsigned bytes = 0;
  Banks banks = general;
  bool cancels_itself = false;  // As `xor eax, eax` does.
};

void read_vex(const std::uint8_t*& code, Opcode& op) {
  const unsigned kind = *code++;
  const unsigned first = *code++;
  const unsigned last = kind == 0xc5 ? first : *code++;
  op.is_vex = true;
  op.map = kind == 0xc5 ? 1 : first & (kind == 0x62 ? 7 : 31);
  op.reg_high = first & 0x80 ? 0 : 8;
  op.index_high = kind == 0xc5 || (first & 0x40) ? 0 : 8;
  op.base_high = kind == 0xc5 || (first & 0x20) ? 0 : 8;
  op.is_wide = kind != 0xc5 && (last & 0x80);
  op.third_register = ~last >> 3 & 15;
  op.prefix = static_cast<Opcode::Prefix>(last & 3);
  op.vector_bytes = last & 4 ? 32 : 16;
  if (kind != 0x62) return;
  const unsigned extra = *code++;
  op.is_evex = true;
  op.reg_high |= first & 0x10 ? 0 : 16;
  op.third_register |= extra & 8 ? 0 : 16;
  op.vector_bytes = 16 << std::min(extra >> 5 & 3, 2U);
  op.broadcasts = extra & 0x10;
  op.is_masked = extra & 7;
}

Opcode read_opcode(const std::uint8_t*& code) {
  Opcode op;
  for (;; ++code) {
    if (*code == 0x66) {
      op.is_16_bit = true;
      if (op.prefix == Opcode::Prefix::none) op.prefix = Opcode::Prefix::x66;
    } else if (*code == 0xf2 || *code == 0xf3) {
      op.prefix = *code == 0xf2 ? Opcode::Prefix::xf2 : Opcode::Prefix::xf3;
    } else if (*code == 0x64 || *code == 0x65 || *code == 0x67) {
      op.has_odd_addressing = true;
    } else if (*code != 0xf0 && *code != 0x2e && *code != 0x3e) {
      break;
    }
  }
  if (*code == 0xc4 || *code == 0xc5 || *code == 0x62) {
    read_vex(code, op);
  } else {
    if (const unsigned rex = *code; rex >> 4 == 4) {
      op.has_rex = true;
      op.is_wide = rex & 8;
      op.reg_high = rex & 4 ? 8 : 0;
      op.index_high = rex & 2 ? 8 : 0;
      op.base_high = rex & 1 ? 8 : 0;
      ++code;
    }
    if (*code == 0x0f) op.map = *++code == 0x38 ? 2 : *code == 0x3a ? 3 : 1;
    if (op.map > 1) ++code;
  }
  op.byte = *code++;
  return op;
}

// add, or, adc, sbb, and, sub, xor, cmp.
Effect effect_of_arithmetic(unsigned operation) {
  return operation == 4 ? masks : operation == 1 || operation == 6 ? moves : computes;
}

// `modrm` is read only for opcodes that have one.
Form plain_form(const Opcode& op, const std::uint8_t* modrm) {
  const auto operation = [&] { return *modrm >> 3 & 7U; };
  const unsigned bytes = op.byte_or_integer();
  if (op.byte < 0x40 && op.byte % 8 < 4) {
    const unsigned which = op.byte / 8;
    const auto flow = which == 7 ? Form::reads_both : op.byte & 2 ? Form::into_reg : Form::into_rm;
    return {effect_of_arithmetic(which), flow, bytes, Form::general,
            which == 3 || which == 5 || which == 6};
  }
  if (op.is_any({0x80, 0x81, 0x83}))
    return {effect_of_arithmetic(operation()), operation() == 7 ? Form::reads_rm : Form::changes_rm,
            bytes};
  if (op.byte == 0x63) return {moves, Form::to_reg, 4};
  if (op.is_any({0x69, 0x6b})) return {computes, Form::to_reg, op.integer_bytes()};
  if (op.is_any({0x84, 0x85})) return {masks, Form::reads_both, bytes};
  if (op.is_in(0x88, 0x8b)) return {moves, op.byte & 2 ? Form::to_reg : Form::to_rm, bytes};
  if (op.byte == 0x8d) return {computes, Form::address_only};
  if (op.is_any({0xc0, 0xc1}) || op.is_in(0xd0, 0xd3)) return {moves, Form::changes_rm, bytes};
  if (op.is_any({0xc6, 0xc7})) return {moves, Form::sets_rm, bytes};
  if (op.is_any({0xfe, 0xff}) && operation() < 2) return {computes, Form::changes_rm, bytes};
  if (!op.is_any({0xf6, 0xf7})) return {};
  if (operation() < 2) return {masks, Form::reads_rm, bytes};
  return {computes, operation() < 4 ? Form::changes_rm : Form::reads_rm, bytes};
}

Form integer_form(const Opcode& op) {
  if (op.is_vex) return {};
  if (op.is_in(0x40, 0x4f)) return {masks, Form::into_reg, op.integer_bytes()};
  if (op.is_in(0x90, 0x9f)) return {moves, Form::sets_rm, 1};
  if (op.byte == 0xaf) return {computes, Form::into_reg, op.integer_bytes()};
  if (op.is_any({0xb6, 0xb7, 0xbe, 0xbf})) return {moves, Form::to_reg, op.byte & 1 ? 2U : 1U};
  if (op.is_any({0xc0, 0xc1})) return {computes, Form::into_rm, op.byte_or_integer()};
  return {};
}

Form vector_move_form(const Opcode& op) {
  using enum Opcode::Prefix;
  const unsigned all = op.vector_bytes;
  const unsigned scalar = op.is_wide ? 8 : 4;
  if (op.byte == 0x10) return {moves, Form::to_reg, op.float_bytes(), Form::vector};
  if (op.byte == 0x11) return {moves, Form::to_rm, op.float_bytes(), Form::vector};
  if (op.byte == 0x12 && op.prefix == xf2) return {moves, Form::to_reg, 8, Form::vector};
  if (op.is_any({0x12, 0x16})) return {shuffles, Form::into_reg, 8, Form::vector};
  if (op.is_any({0x13, 0x17, 0xd6})) return {moves, Form::to_rm, 8, Form::vector};
  if (op.is_any({0x14, 0x15, 0xc6})) return {shuffles, Form::into_reg, all, Form::vector};
  if (op.byte == 0x28) return {moves, Form::to_reg, all, Form::vector};
  if (op.is_any({0x29, 0x2b})) return {moves, Form::to_rm, all, Form::vector};
  if (op.prefix == none) return {};  // MMX.
  if (op.byte == 0x6f) return {moves, Form::to_reg, all, Form::vector};
  if (op.is_any({0x7f, 0xe7})) return {moves, Form::to_rm, all, Form::vector};
  if (op.byte == 0x6e) return {moves, Form::to_reg, scalar, Form::vector_reg};
  if (op.byte == 0x7e && op.prefix == xf3) return {moves, Form::to_reg, 8, Form::vector};
  if (op.byte == 0x7e) return {moves, Form::to_rm, scalar, Form::vector_reg};
  if (op.byte == 0x70) return {shuffles, Form::to_reg, all, Form::vector};
  if (op.is_in(0x60, 0x63) || op.is_in(0x67, 0x6d))
    return {shuffles, Form::into_reg, all, Form::vector};
  return {};
}

Form vector_arithmetic_form(const Opcode& op) {
  using enum Opcode::Prefix;
  const unsigned all = op.vector_bytes;
  const unsigned floats = op.float_bytes();
  if (op.byte == 0x2a) return {computes, Form::to_reg, op.is_wide ? 8U : 4U, Form::vector_reg};
  if (op.is_any({0x2c, 0x2d}))
    return {computes, Form::to_reg, std::min(floats, 8U), Form::vector_rm};
  if (op.is_any({0x2e, 0x2f}))
    return {computes, Form::reads_both, op.prefix == x66 ? 8U : 4U, Form::vector};
  if (op.is_in(0x51, 0x53)) return {computes, Form::to_reg, floats, Form::vector};
  if (op.is_any({0x54, 0x55})) return {shuffles, Form::into_reg, all, Form::vector};
  if (op.is_any({0x56, 0x57})) return {moves, Form::into_reg, all, Form::vector, op.byte == 0x57};
  if (op.is_any({0x5a, 0x5b, 0xe6}))
    return {computes, Form::to_reg, std::min(floats, all / 2), Form::vector};
  if (op.is_in(0x58, 0x5f) || op.byte == 0xc2)
    return {computes, Form::into_reg, floats, Form::vector};
  if (op.prefix != x66) return {};
  if (op.is_in(0x71, 0x73) && !op.is_vex) return {moves, Form::changes_rm, all, Form::vector};
  if (op.is_any({0xdb, 0xdf})) return {shuffles, Form::into_reg, all, Form::vector};
  if (op.is_any({0xeb, 0xef})) return {moves, Form::into_reg, all, Form::vector, op.byte == 0xef};
  if (op.is_in(0x64, 0x66) || op.is_in(0x74, 0x76) || op.is_in(0xf8, 0xfb))
    return {computes, Form::into_reg, all, Form::vector, true};
  if (op.is_any({0xd4, 0xd5, 0xf4, 0xf5}) || op.is_in(0xfc, 0xfe))
    return {computes, Form::into_reg, all, Form::vector};
  return {};
}

Form form_in_map_2(const Opcode& op) {
  if (op.prefix != Opcode::Prefix::x66) return {};
  if (op.is_any({0x18, 0x58})) return {moves, Form::to_reg, 4, Form::vector};
  if (op.is_any({0x19, 0x59})) return {moves, Form::to_reg, 8, Form::vector};
  if (op.is_in(0x20, 0x25) || op.is_in(0x30, 0x35))
    return {moves, Form::to_reg, op.vector_bytes / (op.byte % 16 == 5 ? 2 : 8), Form::vector};
  if (op.is_any({0x28, 0x40}) || op.is_in(0x38, 0x3f))
    return {computes, Form::into_reg, op.vector_bytes, Form::vector};
  if (!op.is_vex || !op.is_in(0x96, 0xbf) || op.byte % 16 < 6) return {};
  // The fused multiply-adds.
  const bool is_scalar = op.byte % 2 == 1 && op.byte % 16 > 8;
  const unsigned scalar = op.is_wide ? 8 : 4;
  return {computes, Form::onto_reg, is_scalar ? scalar : op.vector_bytes, Form::vector};
}

Form form_of(const Opcode& op, const std::uint8_t* modrm) {
  if (op.is_masked) return {};
  if (op.map == 0 && !op.is_vex) return plain_form(op, modrm);
  if (op.map == 2) return form_in_map_2(op);
  if (op.map != 1) return {};
  for (const auto find : {integer_form, vector_move_form, vector_arithmetic_form})
    if (const Form form = find(op); form.effect != unknown) return form;
  return {};
}

// Conditional moves, vector `and`, blends, masked moves, and whatever has a mask register.
bool may_select(const Opcode& op) {
  if (op.is_masked) return true;
  if (op.map == 1)
    return op.is_any({0x54, 0x55, 0xdb, 0xdf}) || (!op.is_vex && op.is_in(0x40, 0x4f));
  if (op.map == 2) return op.is_any({0x10, 0x14, 0x15, 0x2e, 0x2f, 0x8e});
  return op.map == 3 && op.is_in(0x4a, 0x4c);
}

// For the opcodes without a ModRM byte, and those that ignore theirs.
Instruction without_operands(const Opcode& op) {
  if (op.map == 1 && (op.is_in(0x80, 0x8f) || op.is_in(0x18, 0x1f))) return {moves};
  if (op.map != 0) return {};
  if (op.is_in(0x70, 0x7f) || op.is_any({0x98, 0xe9, 0xeb}) || (op.byte == 0x90 && !op.base_high))
    return {moves};
  if (op.byte == 0x99) return {moves, accumulator, data_register};
  if (op.is_in(0xb8, 0xbf) || op.is_in(0x58, 0x5f))
    return {moves, 0, Registers{1} << (op.byte % 8 | op.base_high)};
  if (op.byte < 0x40 && (op.byte % 8 == 4 || op.byte % 8 == 5))
    return {effect_of_arithmetic(op.byte / 8), accumulator, op.byte / 8 == 7 ? 0 : accumulator};
  return {};
}

void read_address(const Opcode& op, const std::uint8_t* code, const GeneralValues& values,
                  Instruction& instruction) {
  const unsigned mode = *code >> 6;
  unsigned base = *code++ & 7;
  const bool is_relative = mode == 0 && base == 5;
  std::uint64_t address = 0;
  const auto add = [&](unsigned number, unsigned shift) {
    instruction.address_inputs |= Registers{1} << number;
    address += values[number] << shift;
  };
  if (base == 4) {
    if (const unsigned index = (*code >> 3 & 7) | op.index_high; index != 4) add(index, *code >> 6);
    base = *code++ & 7;
  }
  const bool has_base = mode != 0 || base != 5;
  if (has_base) add(base | op.base_high, 0);
  if (mode == 1) address += static_cast<std::int8_t>(*code);
  if (mode == 2 || !has_base) {
    std::int32_t displacement = 0;
    std::memcpy(&displacement, code, sizeof displacement);
    address += displacement;
  }
  // EVEX scales a short displacement by a size that depends on the opcode.
  if (!is_relative && !op.has_odd_addressing && !(op.is_evex && mode == 1))
    instruction.address = address;
}

// Without REX, the byte registers 4 to 7 are the second bytes of registers 0 to 3.
Registers register_bit(const Opcode& op, unsigned number, bool is_vector, bool is_byte) {
  if (is_vector) return Registers{1} << (16 + number);
  return Registers{1} << (is_byte && !op.has_rex ? number % 4 : number % 16);
}

}  // namespace

Instruction decode(const std::uint8_t* code, const GeneralValues& values) {
  const Opcode op = read_opcode(code);
  const Form form = form_of(op, code);
  if (form.effect == unknown && (op.is_vex || op.map > 1 || may_select(op)))
    return {.selects = may_select(op), .is_rare = true};
  if (form.effect == unknown) return without_operands(op);

  Instruction instruction = {.effect = form.effect, .selects = may_select(op)};
  const bool has_memory = *code >> 6 != 3;
  const bool is_vector_reg = form.banks == Form::vector || form.banks == Form::vector_reg;
  const bool is_vector_rm = form.banks == Form::vector || form.banks == Form::vector_rm;
  const Registers reg = register_bit(op, (*code >> 3 & 7) | op.reg_high, is_vector_reg,
                                     form.bytes == 1 && op.map == 0);
  const unsigned rm_number = (*code & 7) | op.base_high | (op.is_evex ? op.index_high * 2 : 0);
  const Registers rm = has_memory ? 0 : register_bit(op, rm_number, is_vector_rm, form.bytes == 1);
  const Registers third = op.is_vex ? register_bit(op, op.third_register, true, false) : 0;
  if (has_memory) read_address(op, code, values, instruction);

  const auto is_flow = [&](std::initializer_list<Form::Flow> flows) {
    return std::ranges::count(flows, form.flow) > 0;
  };
  const bool reads_rm = !is_flow({Form::to_rm, Form::sets_rm, Form::address_only});
  const bool writes_rm = is_flow({Form::to_rm, Form::into_rm, Form::sets_rm, Form::changes_rm});
  Registers other = is_flow({Form::to_rm, Form::into_rm, Form::reads_both}) ? reg : 0;
  if (form.flow == Form::into_reg) other = op.is_vex ? third : reg;
  if (form.flow == Form::onto_reg) other = reg | third;
  if (!form.cancels_itself || other != rm) instruction.inputs = other | (reads_rm ? rm : 0);
  if (writes_rm) instruction.outputs = rm;
  if (is_flow({Form::to_reg, Form::into_reg, Form::onto_reg, Form::address_only}))
    instruction.outputs = reg;
  if (op.map == 0 && op.is_any({0xf6, 0xf7}) && (*code >> 3 & 7) >= 4) {  // mul and div.
    instruction.inputs |= accumulator;
    instruction.outputs = accumulator | data_register;
  }
  instruction.loads = has_memory && reads_rm;
  instruction.stores = has_memory && writes_rm;
  instruction.memory_bytes = op.broadcasts ? 4 : form.bytes;
  return instruction;
}

ValueTrail::ValueTrail(const Instruction& load)
    : source_(load.address), source_bytes_(load.memory_bytes) {
  if (load.effect == unknown) {
    is_selected_ = load.selects;
    end(ValueUse::unknown);
  } else if (!load.stores || load.effect == computes) {
    take(load);
  }
}

// Where a result is lost from sight, it counts as used: unlike a bare load, it has cost something.
void ValueTrail::follow(const Instruction& next) {
  if (next.effect == unknown || ++length_ > longest_trail) {
    is_selected_ = next.selects || (holds_result_ && next.is_rare);
    return end(holds_result_ && !is_selected_ ? ValueUse::computed : ValueUse::unknown);
  }
  if (next.address_inputs & holders_) return end(ValueUse::computed);
  const bool takes_value = next.inputs & holders_;
  holders_ &= ~next.outputs;
  if (takes_value) return take(next);
  if (has_ended() && holds_result_) end(ValueUse::computed);
}

// A value that only goes back where it came from was loaded to change some bits, or perhaps none.
// So was one that is added into the word around it.
void ValueTrail::take(const Instruction& instruction) {
  const bool goes_back = instruction.stores && source_ && instruction.address &&
                         *source_ - *instruction.address < instruction.memory_bytes;
  if (holds_result_ && goes_back && source_bytes_ < instruction.memory_bytes &&
      instruction.memory_bytes <= sizeof(std::uint64_t) && source_bytes_ < sizeof(std::uint32_t))
    return end(ValueUse::dropped);
  if (instruction.selects && (holds_result_ || instruction.effect == shuffles)) {
    is_selected_ = true;
    return end(ValueUse::unknown);
  }
  if (instruction.effect == computes || holds_result_) {
    if (instruction.stores || instruction.outputs == 0) return end(ValueUse::computed);
    holds_result_ = true;
    holders_ |= instruction.outputs;
    return;
  }
  if (instruction.effect == shuffles) use_ = std::max(use_, ValueUse::unknown);
  if (instruction.effect != moves) return;
  holders_ |= instruction.outputs;
  if (instruction.stores && !goes_back) use_ = std::max(use_, ValueUse::stored);
}

void ValueTrail::end(ValueUse use) {
  use_ = std::max(use_, use);
  holders_ = 0;
}

}  // namespace baton::observe::check::x86
