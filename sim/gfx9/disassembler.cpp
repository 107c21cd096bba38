#include "sim/gfx9/disassembler.h"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <string_view>

#include "sim/gfx9/stop.h"

namespace baton::sim::gfx9 {
namespace {

constexpr size_t kLongestInstruction = 8;

LLVMDisasmContextRef create_context(Processor processor) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });
  // LLVM 19 is older than gfx950.
  const char* name = processor == Processor::gfx90a ? "gfx90a" : "gfx942";
  LLVMDisasmContextRef context =
      LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", name, nullptr, 0, nullptr, nullptr);
  if (context == nullptr) stop_for_lack_of("a disassembler: LLVM could not create one");
  return context;
}

}  // namespace

void Disassembler::Dispose::operator()(void* context) const { LLVMDisasmDispose(context); }

std::optional<Disassembler::Line> Disassembler::disassemble(std::span<const std::byte> code) {
  if (!context_) context_.reset(create_context(processor_));

  std::array<uint8_t, kLongestInstruction> bytes{};
  const size_t available = std::min(code.size(), bytes.size());
  std::copy_n(reinterpret_cast<const uint8_t*>(code.data()), available, bytes.begin());

  std::array<char, 256> buffer{};
  const size_t size = LLVMDisasmInstruction(context_.get(), bytes.data(), available, 0,
                                            buffer.data(), buffer.size());
  if (size == 0) return std::nullopt;

  std::string_view text = buffer.data();
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return Line{std::string(text.substr(0, text.find_last_not_of(' ') + 1)), size};
}

}  // namespace baton::sim::gfx9
