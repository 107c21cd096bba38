// Decodes scalar loads, and the flat, global, scratch, buffer and LDS instructions.
#include <string>

#include "sim/gfx9/memory_instruction.h"

namespace baton::sim::gfx9 {
namespace {

using Half = DataFormat::Half;
using Kind = MemoryInstruction::Kind;

struct NamedFormat {
  std::string_view name;
  DataFormat format;
};

constexpr NamedFormat kFormats[] = {
    {"byte", {1}},
    {"ubyte", {1}},
    {"sbyte", {1, true}},
    {"short", {2}},
    {"ushort", {2}},
    {"sshort", {2, true}},
    {"dword", {4}},
    {"dwordx2", {8}},
    {"dwordx3", {12}},
    {"dwordx4", {16}},
    // The LDS's names.
    {"b8", {1}},
    {"u8", {1}},
    {"i8", {1, true}},
    {"b16", {2}},
    {"u16", {2}},
    {"i16", {2, true}},
    {"b32", {4}},
    {"b64", {8}},
    {"b96", {12}},
    {"b128", {16}},
};

struct NamedAddressing {
  std::string_view prefix;
  Addressing addressing;
};

constexpr NamedAddressing kAddressings[] = {{"flat_", Addressing::flat},
                                            {"global_", Addressing::global},
                                            {"scratch_", Addressing::scratch},
                                            {"buffer_", Addressing::buffer}};

bool set_format(MemoryInstruction& instruction, std::string_view name) {
  Half half = Half::neither;
  if (strip_suffix(name, "_d16_hi")) half = Half::high;
  if (strip_suffix(name, "_d16")) half = Half::low;
  const NamedFormat* named = find_named(kFormats, name);
  if (named == nullptr) return false;
  instruction.format = named->format;
  instruction.format.half = half;
  return true;
}

/// `name` follows the prefix, as in "load_dword" or "atomic_add".
bool set_memory_operation(MemoryInstruction& instruction, std::string_view name) {
  if (strip_prefix(name, "atomic_")) {
    instruction.kind = Kind::atomic;
    instruction.atomic = find_memory_atomic(name);
    return instruction.atomic != nullptr;
  }
  instruction.kind = name.starts_with("load_") ? Kind::load : Kind::store;
  return (strip_prefix(name, "load_") || strip_prefix(name, "store_")) &&
         set_format(instruction, name);
}

std::unique_ptr<Instruction> decode_vector_memory(Syntax& syntax, Addressing addressing,
                                                  std::string_view name) {
  auto instruction = std::make_unique<MemoryInstruction>();
  if (!set_memory_operation(*instruction, name)) return nullptr;
  instruction->addressing = addressing;

  // An atomic returns the old value if it has glc, which gfx942 calls sc0. Otherwise these bits
  // only steer caches.
  const bool returns =
      (syntax.take("glc") || syntax.take("sc0")) && instruction->kind == Kind::atomic;
  for (const char* cache_bit : {"slc", "sc1", "nt"}) syntax.take(cache_bit);
  auto& [offset, registers] = instruction->transfers[0];
  offset = syntax.take_number("offset").value_or(0);

  if (addressing == Addressing::buffer) {
    syntax.take("offen");
    registers = syntax.next_operand();
    instruction->lane_address = syntax.next_operand();
    instruction->resource = syntax.next_operand();
    if (returns) instruction->returned = registers;
  } else {
    if (returns) instruction->returned = syntax.next_operand();
    if (instruction->kind == Kind::load) registers = syntax.next_operand();
    instruction->lane_address = syntax.next_operand();
    if (instruction->kind != Kind::load) registers = syntax.next_operand();
  }
  if (addressing != Addressing::flat) instruction->scalar_address = syntax.next_operand();
  if (instruction->atomic != nullptr && instruction->atomic->has_second_data) {
    instruction->second_data = registers.after(registers.dwords / 2);
  }
  return instruction;
}

/// `name` follows "ds_read" or "ds_write", as in "_b32", "2_b64" or "2st64_b32".
bool set_lds_transfers(MemoryInstruction& instruction, Syntax& syntax, std::string_view name) {
  const bool is_pair = strip_prefix(name, "2");
  const int stride = strip_prefix(name, "st64") ? 64 : 1;
  if (!strip_prefix(name, "_") || !set_format(instruction, name)) return false;

  auto& [first, second] = instruction.transfers;
  const bool loads = instruction.kind == Kind::load;
  if (loads) first.registers = syntax.next_operand();
  instruction.lane_address = syntax.next_operand();
  if (!loads) first.registers = syntax.next_operand();
  if (is_pair) {
    const int size = instruction.format.size;
    instruction.transfer_count = 2;
    second.registers = loads ? first.registers.after(size / 4) : syntax.next_operand();
    first.offset = syntax.take_number("offset0").value_or(0) * stride * size;
    second.offset = syntax.take_number("offset1").value_or(0) * stride * size;
  }
  return true;
}

bool set_lds_atomic(MemoryInstruction& instruction, Syntax& syntax, std::string name) {
  constexpr std::string_view kReturns = "_rtn";
  const size_t returns_at = name.find(kReturns);
  const bool returns = returns_at != name.npos;
  if (returns) name.erase(returns_at, kReturns.size());
  instruction.atomic = find_lds_atomic(name);
  if (instruction.atomic == nullptr) return false;

  instruction.kind = Kind::atomic;
  if (returns) instruction.returned = syntax.next_operand();
  instruction.lane_address = syntax.next_operand();
  instruction.transfers[0].registers = syntax.next_operand();
  if (instruction.atomic->has_second_data) instruction.second_data = syntax.next_operand();
  return true;
}

std::unique_ptr<Instruction> decode_lds(Syntax& syntax, std::string_view name) {
  auto instruction = std::make_unique<MemoryInstruction>();
  instruction->addressing = Addressing::lds;
  instruction->kind = name.starts_with("read") ? Kind::load : Kind::store;
  const bool known = strip_prefix(name, "read") || strip_prefix(name, "write")
                         ? set_lds_transfers(*instruction, syntax, name)
                         : set_lds_atomic(*instruction, syntax, std::string(name));
  if (!known) return nullptr;
  instruction->transfers[0].offset += syntax.take_number("offset").value_or(0);
  return instruction;
}

std::unique_ptr<Instruction> decode_scalar_load(Syntax& syntax) {
  auto instruction = std::make_unique<ScalarLoad>();
  instruction->destination = syntax.next_operand();
  instruction->base = syntax.next_operand();
  instruction->offset = syntax.next_operand();
  instruction->further_offset = syntax.take_number("offset").value_or(0);
  syntax.take("glc");
  return instruction;
}

}  // namespace

std::unique_ptr<Instruction> decode_memory(Syntax& syntax) {
  std::string_view name = syntax.mnemonic();
  if (name.starts_with("s_load_dword")) return decode_scalar_load(syntax);
  if (strip_prefix(name, "ds_")) return decode_lds(syntax, name);
  for (const auto& [prefix, addressing] : kAddressings) {
    if (strip_prefix(name, prefix)) return decode_vector_memory(syntax, addressing, name);
  }
  return nullptr;
}

}  // namespace baton::sim::gfx9
