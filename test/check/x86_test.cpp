// The checker's reading of machine code.
#include "runtime/observe/check/x86.h"

#include <gtest/gtest.h>

#include <vector>

namespace baton::observe::check::x86 {
namespace {

using Code = std::vector<std::uint8_t>;

// Register n holds 0x1000 * (n + 1).
Instruction decoded(const Code& code) {
  GeneralValues values{};
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = 0x1000 * (i + 1);
  return decode(code.data(), values);
}

ValueUse use_in(const std::vector<Code>& program) {
  ValueTrail trail(decoded(program[0]));
  for (std::size_t i = 1; i < program.size() && !trail.has_ended(); ++i)
    trail.follow(decoded(program[i]));
  EXPECT_TRUE(trail.has_ended());
  return trail.use();
}

TEST(X86, FindsTheAddressAndTheSize) {
  const Instruction add = decoded({0x42, 0x01, 0x44, 0x8f, 0xfc});  // add %eax,-4(%rdi,%r9,4)
  EXPECT_TRUE(add.loads && add.stores);
  EXPECT_EQ(add.address, 0x8000 + 4 * 0xa000 - 4);
  EXPECT_EQ(add.memory_bytes, 4);

  const Instruction store = decoded({0xc5, 0xfd, 0x11, 0x06});  // vmovupd %ymm0,(%rsi)
  EXPECT_TRUE(store.stores && !store.loads);
  EXPECT_EQ(store.memory_bytes, 32);

  EXPECT_EQ(decoded({0x62, 0xf1, 0xfd, 0x48, 0x10, 0x06}).memory_bytes, 64);  // vmovupd, %zmm0
  EXPECT_EQ(decoded({0x62, 0xf1, 0xfd, 0x49, 0x10, 0x06}).effect, Effect::unknown);  // With {%k1}.
  EXPECT_EQ(decoded({0xc4, 0xe2, 0xf1, 0xb9, 0x06}).memory_bytes, 8);  // vfmadd231sd (%rsi),...
}

TEST(X86, TellsArithmeticFromCopiesAndBitFields) {
  const Code load = {0x8b, 0x07};                                     // mov (%rdi),%eax
  const Code clear = {0x31, 0xc0};                                    // xor %eax,%eax
  const Code set_bit = {0x83, 0xc8, 1};                               // or $1,%eax
  EXPECT_EQ(use_in({load, {0x01, 0xc1}}), ValueUse::computed);        // add %eax,%ecx
  EXPECT_EQ(use_in({load, {0x8b, 0x0c, 0x86}}), ValueUse::computed);  // mov (%rsi,%rax,4),%ecx
  EXPECT_EQ(use_in({load, {0x89, 0x06}, clear}), ValueUse::stored);   // mov %eax,(%rsi)
  EXPECT_EQ(use_in({load, {0x83, 0xe0, 0xf8}}), ValueUse::dropped);   // and $-8,%eax
  EXPECT_EQ(use_in({load, set_bit, {0x89, 0x07}, clear}), ValueUse::dropped);  // mov %eax,(%rdi)
  EXPECT_EQ(use_in({load, {0xc3}}), ValueUse::unknown);                        // ret
  // movsd (%rdi),%xmm1; mulsd %xmm1,%xmm0
  EXPECT_EQ(use_in({{0xf2, 0x0f, 0x10, 0x0f}, {0xf2, 0x0f, 0x59, 0xc1}}), ValueUse::computed);
}

}  // namespace
}  // namespace baton::observe::check::x86
