#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "sim/gfx9/interpreter.h"

namespace baton::sim::gfx9 {

/// LLVM's disassembler for one processor, started on first use.
class Disassembler {
 public:
  struct Line {
    std::string text;
    size_t size;  ///< Of the machine code, in bytes.
  };

  explicit Disassembler(Processor processor) : processor_(processor) {}

  /// The first instruction in `code`, or nothing if it does not start with one.
  std::optional<Line> disassemble(std::span<const std::byte> code);

 private:
  struct Dispose {
    void operator()(void* context) const;
  };
  Processor processor_;
  std::unique_ptr<void, Dispose> context_;
};

}  // namespace baton::sim::gfx9
