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
  const Code load = {0x8b, 0x07};                                      // mov (%rdi),%eax
  const Code clear = {0x31, 0xc0};                                     // xor %eax,%eax
  const Code leave = {0xc3};                                           // ret
  const Code set_bit = {0x83, 0xc8, 1};                                // or $1,%eax
  EXPECT_EQ(use_in({load, {0x01, 0xc1}, leave}), ValueUse::computed);  // add %eax,%ecx
  EXPECT_EQ(use_in({load, {0x8b, 0x0c, 0x86}}), ValueUse::computed);   // mov (%rsi,%rax,4),%ecx
  EXPECT_EQ(use_in({load, {0x89, 0x06}, clear}), ValueUse::stored);    // mov %eax,(%rsi)
  EXPECT_EQ(use_in({load, {0x83, 0xe0, 0xf8}}), ValueUse::dropped);    // and $-8,%eax
  EXPECT_EQ(use_in({load, set_bit, {0x89, 0x07}, clear}), ValueUse::dropped);  // mov %eax,(%rdi)
  EXPECT_EQ(use_in({load, leave}), ValueUse::unknown);
  // movsd (%rdi),%xmm1; mulsd %xmm1,%xmm0
  EXPECT_EQ(use_in({{0xf2, 0x0f, 0x10, 0x0f}, {0xf2, 0x0f, 0x59, 0xc1}, leave}),
            ValueUse::computed);
  // movzbl 3(%rdi),%eax; shl $24,%eax; mov %eax,(%rdi)
  EXPECT_EQ(use_in({{0x0f, 0xb6, 0x47, 3}, {0xc1, 0xe0, 24}, {0x89, 0x07}, clear}),
            ValueUse::dropped);
}

TEST(X86, AResultThatGoesIntoAChoiceIsNotSureToBeUsed) {
  const Code load = {0x66, 0x0f, 0x10, 0x0f};   // movupd (%rdi),%xmm1
  const Code add = {0x66, 0x0f, 0x58, 0xc1};    // addpd %xmm1,%xmm0
  const Code store = {0x66, 0x0f, 0x11, 0x06};  // movupd %xmm0,(%rsi)
  EXPECT_EQ(use_in({load, add, store}), ValueUse::computed);
  for (const Code& choice : {Code{0x66, 0x0f, 0x55, 0xd0},               // andnpd %xmm0,%xmm2
                             Code{0xc4, 0xe3, 0x79, 0x4b, 0xd1, 0x30},   // vblendvpd
                             Code{0x62, 0xf1, 0xfd, 0x49, 0x11, 0x06}})  // vmovupd, with {%k1}
    EXPECT_EQ(use_in({load, add, choice, store}), ValueUse::unknown);
  // vpcmpeqq, which makes the mask for a choice.
  EXPECT_EQ(use_in({load, add, {0xc4, 0xe2, 0x75, 0x29, 0xca}}), ValueUse::unknown);
  // mov (%rdi),%eax; add %eax,%ecx; cmove %edx,%ecx
  EXPECT_EQ(use_in({{0x8b, 0x07}, {0x01, 0xc1}, {0x0f, 0x44, 0xca}}), ValueUse::unknown);
}

}  // namespace
}  // namespace baton::observe::check::x86
