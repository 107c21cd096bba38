#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "sim/gfx9/disassembler.h"
#include "sim/gfx9/instruction.h"

namespace baton::sim::gfx9 {

/// Decodes each instruction when it is first about to run, and keeps it.
class DecodedCode {
 public:
  explicit DecodedCode(Processor processor) : processor_(processor), disassembler_(processor) {}

  Instruction& at(uint64_t address, GlobalMemory& memory);

  /// Like `at`, but quick when control went the same way from `previous` before.
  Instruction& after(Instruction& previous, uint64_t address, GlobalMemory& memory) {
    Instruction*& successor = previous.successors[address == previous.end_address ? 0 : 1];
    if (successor == nullptr || successor->address != address) successor = &at(address, memory);
    return *successor;
  }

 private:
  std::unique_ptr<Instruction> decode(uint64_t address, GlobalMemory& memory);

  Processor processor_;
  Disassembler disassembler_;
  std::unordered_map<uint64_t, std::unique_ptr<Instruction>> instructions_;
};

}  // namespace baton::sim::gfx9
