// Reads enough of an x86-64 instruction to say what it does to memory, and where its values go.
//
// It knows the instructions that compilers use for ordinary loops. It need not find their lengths,
// since the processor steps from one to the next.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "baton/simulator.h"

namespace baton::observe::check::x86 {

// The general registers in the order of their encoding, then the vector registers.
using Registers = std::uint64_t;
using GeneralValues = std::array<std::uint64_t, 16>;

enum class Effect : std::uint8_t {
  unknown,   // Nothing else is known of the instruction either.
  moves,     // The inputs' bits arrive in the result.
  masks,     // The result may well owe nothing to an input.
  shuffles,  // Some lanes of an input arrive in the result.
  computes,
};

struct Instruction {
  Effect effect = Effect::unknown;
  Registers inputs = 0;
  Registers outputs = 0;
  Registers address_inputs = 0;
  bool selects = false;  // It may be a conditional's choice between two values.
  bool is_rare = false;  // An unknown one of the newer sets, which may well be preparing a choice.
  bool loads = false;
  bool stores = false;
  std::uint32_t memory_bytes = 0;  // Never more than it really touches.
  std::optional<std::uint64_t> address;
};

// Reads no byte beyond the instruction.
Instruction decode(const std::uint8_t* code, const GeneralValues& values);

// Follows a loaded value through the instructions that run after its load. To spare a branch, a
// compiler may compute both sides of a conditional and then choose, so results are followed too.
class ValueTrail {
 public:
  ValueTrail() = default;
  explicit ValueTrail(const Instruction& load);

  // For each instruction, before it runs.
  void follow(const Instruction& next);

  bool has_ended() const { return holders_ == 0; }
  ValueUse use() const { return use_; }

  // It has ended in a choice that may have gone against it.
  bool is_selected() const { return is_selected_; }

 private:
  void take(const Instruction& instruction);
  void end(ValueUse use);

  Registers holders_ = 0;
  std::optional<std::uint64_t> source_;
  std::uint32_t source_bytes_ = 0;
  ValueUse use_ = ValueUse::dropped;
  bool holds_result_ = false;
  bool is_selected_ = false;
  int length_ = 0;
};

}  // namespace baton::observe::check::x86
