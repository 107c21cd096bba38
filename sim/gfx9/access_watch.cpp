#include "sim/gfx9/access_watch.h"

#include <algorithm>
#include <bitset>
#include <cctype>
#include <cstdlib>

#include "sim/gfx9/disassembler.h"

namespace baton::sim::gfx9 {
namespace {

constexpr int kInstructionsFollowed = 256;

/// The vector registers, then the scalar ones.
using RegisterSet = std::bitset<512>;

/// For "v3" and "s[4:7]", also inside modifiers such as "-|v3|". Empty for any other operand.
RegisterSet registers_in(const std::string& operand) {
  RegisterSet registers;
  const size_t at = operand.find_first_of("vs");
  if (at == std::string::npos) return registers;
  const char* digits = operand.c_str() + at + (operand[at + 1] == '[' ? 2 : 1);
  if (std::isdigit(*digits) == 0) return registers;
  char* rest = nullptr;
  const size_t first = std::strtoul(digits, &rest, 10);
  const size_t last = *rest == ':' ? std::strtoul(rest + 1, nullptr, 10) : first;
  for (size_t index = first; index <= last && index < 256; ++index) {
    registers.set(index + (operand[at] == 's' ? 256 : 0));
  }
  return registers;
}

/// An instruction's text, reduced to its mnemonic and its registers.
struct Outline {
  explicit Outline(const std::string& text) : mnemonic(text.substr(0, text.find(' '))) {
    // These have no destination, or one that is not named.
    const bool only_reads = has({"_store_", "ds_write", "s_cmp", "s_bitcmp"}) ||
                            (has({"_atomic_"}) && text.find("glc") == std::string::npos);
    const size_t results = only_reads ? 0 : has({"_co_", "v_mad_u64", "v_mad_i64"}) ? 2 : 1;
    size_t index = 0;
    for (size_t at = mnemonic.size(); at < text.size(); ++index) {
      const size_t end = std::min(text.find(',', at + 1), text.size());
      (index < results ? written : read) |= registers_in(text.substr(at, end - at));
      at = end;
    }
    if (has({"mac_", "s_addk", "s_mulk"})) read |= written;
  }

  bool has(std::initializer_list<std::string_view> parts) const {
    return std::ranges::any_of(parts, [&](auto part) { return mnemonic.find(part) != part.npos; });
  }

  std::string mnemonic;
  RegisterSet written;
  RegisterSet read;
};

}  // namespace

ValueUse find_use_of(const Instruction& load, GlobalMemory& memory) {
  const Region region = memory.region_of(load.address, 1, Access::execute);
  auto code = std::span(region.host, region.size).subspan(load.end_address - region.base);
  Disassembler disassembler(Processor::gfx90a);
  RegisterSet holders = Outline(load.text).written;
  ValueUse use = ValueUse::dropped;
  bool is_masked_out = false;
  for (int count = 0; holders.any(); ++count) {
    const auto line = count < kInstructionsFollowed ? disassembler.disassemble(code) : std::nullopt;
    if (!line) return std::max(use, ValueUse::unknown);
    code = code.subspan(line->size);
    const Outline next(line->text);
    if (next.has({"s_endpgm"})) return use;
    if (next.has({"s_branch", "s_setpc", "s_swappc"})) return std::max(use, ValueUse::unknown);

    const bool takes_value = (next.read & holders).any();
    holders &= ~next.written;
    if (!takes_value) continue;
    if (next.has({"_and_", "_andn2_", "_bfi_", "_bfe_", "_perm_", "cndmask", "cselect", "_bit"})) {
      is_masked_out = true;
    } else if (next.has({"_mov_", "_or_", "_or3_", "_xor_", "lshr", "ashr", "lshl_b", "lshlrev"})) {
      holders |= next.written;
    } else if (next.has({"_store_"})) {
      // Setting bits stores the rest of the word back where it was.
      use = std::max(use, is_masked_out ? ValueUse::unknown : ValueUse::stored);
    } else if (next.has({"ds_write", "lane", "accvgpr"})) {
      use = std::max(use, ValueUse::unknown);
    } else {
      return ValueUse::computed;
    }
    is_masked_out |= next.has({"_or_", "_or3_"});
  }
  return use;
}

}  // namespace baton::sim::gfx9
