// Vector opcodes that compute on integers and bits.
#include <algorithm>
#include <cstdlib>
#include <limits>

#include "sim/gfx9/bits.h"
#include "sim/gfx9/syntax.h"
#include "sim/gfx9/vector_opcode.h"

namespace baton::sim::gfx9 {
namespace {

using enum Layout;

template <class T>
T low_24(T value) {
  return field(value, 0, 24);
}

Flagged<u32> add_with_carry(u32 a, u32 b, bool carry) {
  const u32 partial = a + b;
  const u32 sum = partial + carry;
  return {sum, (static_cast<u32>(partial < a) | static_cast<u32>(sum < partial)) != 0};
}

Flagged<u32> subtract_with_borrow(u32 a, u32 b, bool borrow) {
  const u32 partial = a - b;
  const u32 difference = partial - borrow;
  return {difference, (static_cast<u32>(a < b) | static_cast<u32>(partial < difference)) != 0};
}

/// The flag is bit 64 of the exact result.
template <class Wide, class Narrow>
constexpr VectorOperation wide_multiply_add() {
  return lanewise([](Narrow a, Narrow b, Wide c) {
    const __int128 exact = static_cast<__int128>(Wide{a} * b) + c;
    return Flagged<Wide>{static_cast<Wide>(exact), ((exact >> 64) & 1) != 0};
  });
}

template <class Limit>
i64 saturate(i64 exact) {
  return std::clamp<i64>(exact, std::numeric_limits<Limit>::min(),
                         std::numeric_limits<Limit>::max());
}

template <class T, class Limit = T>
constexpr auto kSaturatingAdd = lanewise([](T a, T b) -> T { return saturate<Limit>(i64{a} + b); });
template <class T, class Limit = T>
constexpr auto kSaturatingSubtract =
    lanewise([](T a, T b) -> T { return saturate<Limit>(i64{a} - b); });
template <class Limit>
constexpr auto kSaturatingSubtractReversed =
    lanewise([](u32 a, u32 b) -> u32 { return saturate<Limit>(i64{b} - a); });

u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  const u64 bytes = u64{high} << 32 | low;
  const auto pick = [&](u32 selector) -> u32 {
    if (selector < 8) return field(bytes, selector * 8, 8);
    if (selector < 12) return field(bytes, (selector - 8) * 16 + 15, 1) * 0xff;
    return selector == 12 ? 0 : 0xff;
  };
  u32 result = 0;
  for (u32 shift = 0; shift < 32; shift += 8) result |= pick(field(selectors, shift, 8)) << shift;
  return result;
}

template <class T, u32 Width>
constexpr auto kDotProduct = lanewise([](T a, T b, u32 sum) {
  for (u32 shift = 0; shift < 32; shift += Width) {
    sum += field(a, shift, Width) * field(b, shift, Width);
  }
  return sum;
});

template <u32 Width>
constexpr auto kSumOfDifferences = lanewise([](u32 a, u32 b, u32 sum) -> u32 {
  for (u32 shift = 0; shift < 32; shift += Width) {
    sum += std::abs(i64{field(a, shift, Width)} - field(b, shift, Width));
  }
  return sum;
});

template <class T, class Limit>
constexpr auto kPackSaturated = lanewise([](T low, T high) -> u32 {
  return (saturate<Limit>(low) & 0xffff) | (saturate<Limit>(high) & 0xffff) << 16;
});

template <class T>
constexpr auto kMin = lanewise([](T a, T b) { return std::min(a, b); });
template <class T>
constexpr auto kMax = lanewise([](T a, T b) { return std::max(a, b); });
template <class T>
constexpr auto kMin3 = lanewise([](T a, T b, T c) { return std::min(std::min(a, b), c); });
template <class T>
constexpr auto kMax3 = lanewise([](T a, T b, T c) { return std::max(std::max(a, b), c); });
template <class T>
constexpr auto kMedian =
    lanewise([](T a, T b, T c) { return std::max(std::min(a, b), std::min(std::max(a, b), c)); });

template <class T, u32 Width = kBits<T>>
constexpr auto kShiftLeft = lanewise([](u32 count, T a) { return a << count % Width; });
template <class T, u32 Width = kBits<T>>
constexpr auto kShiftRight = lanewise([](u32 count, T a) { return a >> count % Width; });
template <class T>
constexpr auto kExtractField =
    lanewise([](T a, u32 offset, u32 width) { return field(a, offset % 32, width % 32); });

template <class T>
constexpr auto kMultiplyHigh = lanewise([](T a, T b) { return multiply_high(a, b); });
template <class T>
constexpr auto kMultiply24 =
    lanewise([](T a, T b) { return static_cast<u32>(low_24(a)) * static_cast<u32>(low_24(b)); });
template <class T>
constexpr auto kMultiplyHigh24 =
    lanewise([](T a, T b) { return multiply_high(low_24(a), low_24(b)); });
template <class T>
constexpr auto kMultiplyAdd24 = lanewise(
    [](T a, T b, u32 c) { return static_cast<u32>(low_24(a)) * static_cast<u32>(low_24(b)) + c; });

/// Counts the bits of one half of a lane mask that belong to lower lanes.
template <u32 Shift>
constexpr auto kCountLowerLanes =
    lanewise([](u32 mask, u32 sum, u32 lane) {
      return sum + std::popcount(u64{mask} << Shift & low_bits<u64>(lane));
    }).with(Implicit::lane_number);

/// The hardware shifts by 0 to 4, and takes a larger count for 0.
constexpr auto kWideShiftAdd =
    lanewise([](u64 a, u32 count, u64 c) { return (a << (count % 8 <= 4 ? count % 8 : 0)) + c; });

constexpr auto kMove = lanewise([](u32 a) { return a; });
constexpr auto kAdd = lanewise([](u32 a, u32 b) { return a + b; });
constexpr auto kSubtract = lanewise([](u32 a, u32 b) { return a - b; });
constexpr auto kSubtractReversed = lanewise([](u32 a, u32 b) { return b - a; });
constexpr auto kMultiply = lanewise([](u32 a, u32 b) { return a * b; });
constexpr auto kMultiplyAdd = lanewise([](u32 a, u32 b, u32 c) { return a * b + c; });

constexpr VectorOpcode kOpcodes[] = {
    {"v_mov_b32", kMove},
    {"v_mov_b64", lanewise([](u64 a) { return a; })},
    {"v_accvgpr_read_b32", kMove},
    {"v_accvgpr_write_b32", kMove},
    {"v_accvgpr_mov_b32", kMove},
    {"v_pk_mov_b32", kMove.with(packed_move)},
    {"v_cndmask_b32", lanewise([](u32 a, u32 b, bool second) { return second ? b : a; })},

    {"compare u32", comparison<u32>()},
    {"compare i32", comparison<i32>()},
    {"compare u64", comparison<u64>()},
    {"compare i64", comparison<i64>()},
    {"compare u16", comparison<u32>().narrow()},
    {"compare i16", comparison<i32>().narrow()},

    {"v_add_u32", kAdd},
    {"v_add_i32", kAdd},
    {"v_add_u16", kAdd.narrow()},
    {"v_add_i16", kAdd.narrow(keeps_half)},
    {"v_pk_add_u16", kAdd.narrow(packed)},
    {"v_pk_add_i16", kAdd.narrow(packed)},
    {"v_sub_u32", kSubtract},
    {"v_sub_i32", kSubtract},
    {"v_sub_u16", kSubtract.narrow()},
    {"v_sub_i16", kSubtract.narrow(keeps_half)},
    {"v_pk_sub_u16", kSubtract.narrow(packed)},
    {"v_pk_sub_i16", kSubtract.narrow(packed)},
    {"v_subrev_u32", kSubtractReversed},
    {"v_subrev_u16", kSubtractReversed.narrow()},
    {"v_add3_u32", lanewise([](u32 a, u32 b, u32 c) { return a + b + c; })},

    {"v_add_u32 clamp", kSaturatingAdd<u32>},
    {"v_add_i32 clamp", kSaturatingAdd<i32>},
    {"v_add_u16 clamp", kSaturatingAdd<u32, uint16_t>.narrow()},
    {"v_add_i16 clamp", kSaturatingAdd<i32, int16_t>.narrow(keeps_half)},
    {"v_pk_add_u16 clamp", kSaturatingAdd<u32, uint16_t>.narrow(packed)},
    {"v_pk_add_i16 clamp", kSaturatingAdd<i32, int16_t>.narrow(packed)},
    {"v_sub_u32 clamp", kSaturatingSubtract<u32>},
    {"v_sub_i32 clamp", kSaturatingSubtract<i32>},
    {"v_sub_u16 clamp", kSaturatingSubtract<u32, uint16_t>.narrow()},
    {"v_sub_i16 clamp", kSaturatingSubtract<i32, int16_t>.narrow(keeps_half)},
    {"v_pk_sub_u16 clamp", kSaturatingSubtract<u32, uint16_t>.narrow(packed)},
    {"v_pk_sub_i16 clamp", kSaturatingSubtract<i32, int16_t>.narrow(packed)},
    {"v_subrev_u32 clamp", kSaturatingSubtractReversed<u32>},
    {"v_subrev_u16 clamp", kSaturatingSubtractReversed<uint16_t>.narrow()},

    {"v_add_co_u32", lanewise([](u32 a, u32 b) { return add_with_carry(a, b, false); })},
    {"v_addc_co_u32", lanewise([](u32 a, u32 b, bool c) { return add_with_carry(a, b, c); })},
    {"v_sub_co_u32", lanewise([](u32 a, u32 b) { return subtract_with_borrow(a, b, false); })},
    {"v_subb_co_u32", lanewise([](u32 a, u32 b, bool c) { return subtract_with_borrow(a, b, c); })},
    {"v_subrev_co_u32", lanewise([](u32 a, u32 b) { return subtract_with_borrow(b, a, false); })},
    {"v_subbrev_co_u32",
     lanewise([](u32 a, u32 b, bool c) { return subtract_with_borrow(b, a, c); })},

    {"v_mul_lo_u32", kMultiply},
    {"v_mul_lo_u16", kMultiply.narrow()},
    {"v_pk_mul_lo_u16", kMultiply.narrow(packed)},
    {"v_mul_hi_u32", kMultiplyHigh<u32>},
    {"v_mul_hi_i32", kMultiplyHigh<i32>},
    {"v_mul_u32_u24", kMultiply24<u32>},
    {"v_mul_i32_i24", kMultiply24<i32>},
    {"v_mul_hi_u32_u24", kMultiplyHigh24<u32>},
    {"v_mul_hi_i32_i24", kMultiplyHigh24<i32>},
    {"v_mad_u32_u24", kMultiplyAdd24<u32>},
    {"v_mad_i32_i24", kMultiplyAdd24<i32>},
    {"v_mad_u64_u32", wide_multiply_add<u64, u32>()},
    {"v_mad_i64_i32", wide_multiply_add<i64, i32>()},
    {"v_mad_u32_u16", kMultiplyAdd.with_source(0, Type::u16).with_source(1, Type::u16)},
    {"v_mad_i32_i16", kMultiplyAdd.with_source(0, Type::i16).with_source(1, Type::i16)},
    {"v_mad_legacy_u16", kMultiplyAdd.narrow()},
    {"v_mad_legacy_i16", kMultiplyAdd.narrow()},
    {"v_mad_u16", kMultiplyAdd.narrow(keeps_half)},
    {"v_mad_i16", kMultiplyAdd.narrow(keeps_half)},
    {"v_pk_mad_u16", kMultiplyAdd.narrow(packed)},
    {"v_pk_mad_i16", kMultiplyAdd.narrow(packed)},

    {"v_min_u32", kMin<u32>},
    {"v_min_i32", kMin<i32>},
    {"v_min_u16", kMin<u32>.narrow()},
    {"v_min_i16", kMin<i32>.narrow()},
    {"v_pk_min_u16", kMin<u32>.narrow(packed)},
    {"v_pk_min_i16", kMin<i32>.narrow(packed)},
    {"v_max_u32", kMax<u32>},
    {"v_max_i32", kMax<i32>},
    {"v_max_u16", kMax<u32>.narrow()},
    {"v_max_i16", kMax<i32>.narrow()},
    {"v_pk_max_u16", kMax<u32>.narrow(packed)},
    {"v_pk_max_i16", kMax<i32>.narrow(packed)},
    {"v_min3_u32", kMin3<u32>},
    {"v_min3_i32", kMin3<i32>},
    {"v_min3_u16", kMin3<u32>.narrow(keeps_half)},
    {"v_min3_i16", kMin3<i32>.narrow(keeps_half)},
    {"v_max3_u32", kMax3<u32>},
    {"v_max3_i32", kMax3<i32>},
    {"v_max3_u16", kMax3<u32>.narrow(keeps_half)},
    {"v_max3_i16", kMax3<i32>.narrow(keeps_half)},
    {"v_med3_u32", kMedian<u32>},
    {"v_med3_i32", kMedian<i32>},
    {"v_med3_u16", kMedian<u32>.narrow(keeps_half)},
    {"v_med3_i16", kMedian<i32>.narrow(keeps_half)},

    {"v_not_b32", lanewise([](u32 a) { return ~a; })},
    {"v_and_b32", lanewise([](u32 a, u32 b) { return a & b; })},
    {"v_or_b32", lanewise([](u32 a, u32 b) { return a | b; })},
    {"v_xor_b32", lanewise([](u32 a, u32 b) { return a ^ b; })},
    {"v_xnor_b32", lanewise([](u32 a, u32 b) { return ~(a ^ b); })},
    {"v_or3_b32", lanewise([](u32 a, u32 b, u32 c) { return a | b | c; })},
    {"v_and_or_b32", lanewise([](u32 a, u32 b, u32 c) { return (a & b) | c; })},
    {"v_xad_u32", lanewise([](u32 a, u32 b, u32 c) { return (a ^ b) + c; })},

    {"v_lshlrev_b32", kShiftLeft<u32>},
    {"v_lshlrev_b64", kShiftLeft<u64>},
    {"v_lshlrev_b16", kShiftLeft<u32, 16>.narrow()},
    {"v_pk_lshlrev_b16", kShiftLeft<u32, 16>.narrow(packed)},
    {"v_lshrrev_b32", kShiftRight<u32>},
    {"v_lshrrev_b64", kShiftRight<u64>},
    {"v_lshrrev_b16", kShiftRight<u32, 16>.narrow()},
    {"v_pk_lshrrev_b16", kShiftRight<u32, 16>.narrow(packed)},
    {"v_ashrrev_i32", kShiftRight<i32>},
    {"v_ashrrev_i64", kShiftRight<i64>},
    {"v_ashrrev_i16", kShiftRight<i32, 16>.narrow()},
    {"v_pk_ashrrev_i16", kShiftRight<i32, 16>.narrow(packed)},
    {"v_lshl_add_u32", lanewise([](u32 a, u32 count, u32 c) { return (a << count % 32) + c; })},
    {"v_lshl_add_u64", kWideShiftAdd},
    {"v_lshl_or_b32", lanewise([](u32 a, u32 count, u32 c) { return a << count % 32 | c; })},
    {"v_add_lshl_u32", lanewise([](u32 a, u32 b, u32 count) { return (a + b) << count % 32; })},
    {"v_alignbit_b32", lanewise([](u32 high, u32 low, u32 bits) -> u32 {
       return (u64{high} << 32 | low) >> bits % 32;
     })},
    {"v_alignbyte_b32", lanewise([](u32 high, u32 low, u32 bytes) -> u32 {
       return (u64{high} << 32 | low) >> bytes % 4 * 8;
     })},

    {"v_bfe_u32", kExtractField<u32>},
    {"v_bfe_i32", kExtractField<i32>},
    {"v_bfi_b32", lanewise([](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); })},
    {"v_bfm_b32",
     lanewise([](u32 width, u32 offset) { return low_bits<u32>(width % 32) << offset % 32; })},
    {"v_bfrev_b32", lanewise([](u32 a) { return reverse_bits(a); })},
    {"v_perm_b32", lanewise([](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); })},
    {"v_ffbl_b32", lanewise([](u32 a) { return lowest_one(a); })},
    {"v_ffbh_u32", lanewise([](u32 a) { return zeros_above_highest_one(a); })},
    {"v_ffbh_i32", lanewise([](i32 a) { return leading_sign_bits(a); })},
    {"v_bcnt_u32_b32", lanewise([](u32 a, u32 sum) { return sum + std::popcount(a); })},
    {"v_mbcnt_lo_u32_b32", kCountLowerLanes<0>},
    {"v_mbcnt_hi_u32_b32", kCountLowerLanes<32>},

    {"v_cvt_pk_u16_u32", kPackSaturated<u32, uint16_t>},
    {"v_cvt_pk_i16_i32", kPackSaturated<i32, int16_t>},
    {"v_sat_pk_u8_i16", lanewise([](i32 a) -> u32 {
       return saturate<uint8_t>(a >> 16) << 8 | saturate<uint8_t>(field(a, 0, 16));
     })},
    {"v_sad_u8", kSumOfDifferences<8>},
    {"v_sad_u16", kSumOfDifferences<16>},
    {"v_sad_u32", kSumOfDifferences<32>},
    {"v_dot2_u32_u16", kDotProduct<u32, 16>},
    {"v_dot2_i32_i16", kDotProduct<i32, 16>},
    {"v_dot4_u32_u8", kDotProduct<u32, 8>},
    {"v_dot4_i32_i8", kDotProduct<i32, 8>},
    {"v_dot8_u32_u4", kDotProduct<u32, 4>},
    {"v_dot8_i32_i4", kDotProduct<i32, 4>},
    {"v_dot2c_i32_i16", kDotProduct<i32, 16>.with(Implicit::destination)},
    {"v_dot4c_i32_i8", kDotProduct<i32, 8>.with(Implicit::destination)},
    {"v_dot8c_i32_i4", kDotProduct<i32, 4>.with(Implicit::destination)},
};

}  // namespace

const VectorOpcode* find_integer_opcode(std::string_view name) {
  return find_named(kOpcodes, name);
}

}  // namespace baton::sim::gfx9
