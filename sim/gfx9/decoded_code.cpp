#include "sim/gfx9/decoded_code.h"

#include <fmt/core.h>

#include <cstring>

#include "sim/gfx9/kernel.h"
#include "sim/gfx9/stop.h"

namespace baton::sim::gfx9 {
namespace {

std::unique_ptr<Instruction> decode_text(std::string_view text, uint32_t first_dword) {
  Syntax syntax(text, first_dword);
  for (const auto decoder :
       {decode_control, decode_cross_lane, decode_memory, decode_scalar_alu, decode_vector_alu}) {
    if (auto instruction = decoder(syntax)) {
      syntax.expect_no_modifiers_left();
      instruction->vectors_needed = syntax.registers_needed(Bank::vector);
      instruction->accumulators_needed = syntax.registers_needed(Bank::accumulator);
      return instruction;
    }
  }
  stop_for_lack_of("the opcode " + std::string(syntax.mnemonic()));
}

}  // namespace

CodeCache::CodeCache() = default;
CodeCache::~CodeCache() = default;

DecodedCode& CodeCache::decoded(Processor processor) {
  std::unique_ptr<DecodedCode>& code = decoded_[processor];
  if (!code) code = std::make_unique<DecodedCode>(processor);
  return *code;
}

Instruction& DecodedCode::at(uint64_t address, GlobalMemory& memory) {
  auto found = instructions_.find(address);
  if (found == instructions_.end()) {
    found = instructions_.emplace(address, decode(address, memory)).first;
  }
  return *found->second;
}

std::unique_ptr<Instruction> DecodedCode::decode(uint64_t address, GlobalMemory& memory) {
  uint32_t first_dword = 0;
  const Region& region = memory.region_of(address, sizeof first_dword, Access::execute);
  const auto code = std::span(region.host, region.size).subspan(address - region.base);
  std::memcpy(&first_dword, code.data(), sizeof first_dword);

  auto line = disassembler_.disassemble(code);
  if (!line && processor_ == Processor::gfx950) {
    stop_for_lack_of(
        fmt::format("the instruction {:#010x}, which gfx942 does not have", first_dword));
  }
  if (!line) {
    stop(FaultKind::illegal_instruction, fmt::format("illegal instruction {:#010x}", first_dword));
  }
  try {
    if (has_architected_scratch(processor_) &&
        line->text.find("flat_scratch") != std::string::npos) {
      stop_for_lack_of("the operand flat_scratch where the hardware sets it");
    }
    auto instruction = decode_text(line->text, first_dword);
    instruction->address = address;
    instruction->end_address = address + line->size;
    instruction->text = std::move(line->text);
    return instruction;
  } catch (Fault& fault) {
    fault.message += fmt::format(", in `{}`", line->text);
    throw;
  }
}

}  // namespace baton::sim::gfx9
