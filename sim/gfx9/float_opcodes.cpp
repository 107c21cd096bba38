// Vector opcodes that compute on floating-point numbers, or convert them.
//
// Where the hardware approximates (reciprocals, roots, exp, log, sin, cos), the host's more exact
// result stands in.
#include <algorithm>
#include <cmath>
#include <limits>

#include "sim/gfx9/bits.h"
#include "sim/gfx9/float_math.h"
#include "sim/gfx9/syntax.h"
#include "sim/gfx9/vector_opcode.h"

namespace baton::sim::gfx9 {
namespace {

using enum Layout;

template <class Function>
[[gnu::target("fma"), gnu::flatten]] void run_with_fma(const SourceRows& sources, uint32_t* results,
                                                       LaneRange range) {
  constexpr LaneFunction kInlined = lanewise(Function{}).function;
  kInlined(sources, results, range);
}

/// Like `lanewise`, for functions that are a library call for each lane on a baseline x86-64, but
/// one instruction on hosts that have FMA.
template <class Function>
constexpr VectorOperation accelerated(Function function) {
  VectorOperation operation = lanewise(function);
  operation.function = [](const SourceRows& sources, uint32_t* results, LaneRange range) {
    if (__builtin_cpu_supports("fma")) return run_with_fma<Function>(sources, results, range);
    lanewise(Function{}).function(sources, results, range);
  };
  return operation;
}

/// Rounds toward zero and saturates. NaN gives zero.
template <class Integer>
Integer to_integer(f64 value) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(value) ? 0 : std::clamp<f64>(value, Limits::min(), Limits::max());
}

/// `Digits` is the precision of the result, which must stay below 1 once it is rounded.
template <class T, int Digits = std::numeric_limits<T>::digits>
constexpr auto kFraction = lanewise([](T a) {
  constexpr T kBelowOne = 1 - T{1} / static_cast<T>(uint64_t{1} << Digits);
  return std::min(a - std::floor(a), kBelowOne);
});

template <class T>
constexpr auto kMantissa = lanewise([](T a) {
  int exponent = 0;
  return std::frexp(a, &exponent);
});

template <class T>
constexpr auto kExponent = lanewise([](T a) -> i32 {
  int exponent = 0;
  if (std::isfinite(a)) std::frexp(a, &exponent);
  return exponent;
});

/// A shortcut for the usual division, which is far from overflow and denormals.
template <class T>
bool is_moderate(T value) {
  constexpr T kLimit = sizeof(T) == sizeof(f32) ? 0x1p40 : 0x1p300;
  return std::abs(value) < kLimit && std::abs(value) > 1 / kLimit;
}

template <class T>
constexpr auto kDivisionScale = lanewise([](T operand, T denominator, T numerator) {
  if (is_moderate(denominator) && is_moderate(numerator)) return Flagged<T>{operand, false};
  const auto [value, flag] = division_scale(operand, denominator, numerator);
  return Flagged<T>{value, flag};
});
template <class T>
constexpr auto kDivisionFma = accelerated([](T a, T b, T c, bool scaled) {
                                return scaled ? scaled_division_fma(a, b, c) : std::fma(a, b, c);
                              }).with(Implicit::vcc);
template <class T>
constexpr auto kDivisionFixup = lanewise([](T quotient, T denominator, T numerator) {
  if (!is_moderate(denominator) || !is_moderate(numerator))
    return division_fixup(quotient, denominator, numerator);
  return std::copysign(quotient, numerator * denominator);
});

template <class T>
constexpr auto kAdd = lanewise([](T a, T b) { return a + b; });
template <class T>
constexpr auto kMultiply = lanewise([](T a, T b) { return a * b; });
template <class T>
constexpr auto kFma = accelerated([](T a, T b, T c) { return std::fma(a, b, c); });
template <class T>
constexpr auto kMin = lanewise([](T a, T b) { return minimum(a, b); });
template <class T>
constexpr auto kMax = lanewise([](T a, T b) { return maximum(a, b); });
template <class T>
constexpr auto kLdexp = lanewise([](T a, i32 exponent) { return std::ldexp(a, exponent); });
template <class T>
constexpr auto kTruncate = accelerated([](T a) { return std::trunc(a); });
template <class T>
constexpr auto kCeiling = accelerated([](T a) { return std::ceil(a); });
template <class T>
constexpr auto kFloor = accelerated([](T a) { return std::floor(a); });
template <class T>
constexpr auto kRoundToEven = accelerated([](T a) { return std::rint(a); });

template <class To, class From>
constexpr auto kConvert = lanewise([](From a) { return static_cast<To>(a); });
template <class To, class From, class Limit = To>
constexpr auto kToInteger = lanewise([](From a) -> To { return to_integer<Limit>(a); });
template <u32 Byte>
constexpr auto kByteToFloat = lanewise([](u32 a) -> f32 { return field(a, Byte * 8, 8); });

constexpr auto kSubtract = lanewise([](f32 a, f32 b) { return a - b; });
constexpr auto kSubtractReversed = lanewise([](f32 a, f32 b) { return b - a; });
constexpr auto kMin3 = lanewise([](f32 a, f32 b, f32 c) { return minimum(minimum(a, b), c); });
constexpr auto kMax3 = lanewise([](f32 a, f32 b, f32 c) { return maximum(maximum(a, b), c); });
constexpr auto kMedian = lanewise([](f32 a, f32 b, f32 c) {
  if (std::isunordered(a, b) || std::isnan(c)) return minimum(minimum(a, b), c);
  return maximum(minimum(a, b), minimum(maximum(a, b), c));
});

// In f32, these have no denormals whatever the mode.
constexpr auto kUnfusedMultiplyAdd = lanewise([](f32 a, f32 b, f32 c) {
  return flush_denormal(flush_denormal(flush_denormal(a) * flush_denormal(b)) + flush_denormal(c));
});
constexpr auto kReciprocal = lanewise([](f32 a) { return flush_denormal(1 / flush_denormal(a)); });
constexpr auto kRoot = lanewise([](f32 a) { return std::sqrt(flush_denormal(a)); });
constexpr auto kReciprocalRoot =
    lanewise([](f32 a) -> f32 { return 1 / std::sqrt(f64{flush_denormal(a)}); });
constexpr auto kExp2 = lanewise([](f32 a) { return flush_denormal(std::exp2(a)); });
constexpr auto kLog2 = lanewise([](f32 a) { return std::log2(flush_denormal(a)); });

constexpr auto kSine = lanewise([](f32 a) { return sine_of_turns(a); });
constexpr auto kCosine = lanewise([](f32 a) { return cosine_of_turns(a); });

// Going through f32 would round these twice.
constexpr auto kHalfFma =
    lanewise([](f32 a, f32 b, f32 c) { return from_half(to_half(f64{a} * b + c)); }).narrow();
constexpr auto kHalfMultiplyAdd =
    lanewise([](f32 a, f32 b, f32 c) { return from_half(to_half(a * b)) + c; }).narrow();

constexpr auto kHalfDotProduct = lanewise([](u32 a, u32 b, f32 sum) -> f32 {
  return f64{from_half(a)} * from_half(b) + f64{from_half(a >> 16)} * from_half(b >> 16) + sum;
});

constexpr VectorOpcode kOpcodes[] = {
    {"compare f32", comparison<f32>()},
    {"compare f64", comparison<f64>()},
    {"compare f16", comparison<f32>().narrow()},
    // The narrower two take bits, which are neither flushed nor widened.
    {"class f64", lanewise([](f64 a, u32 wanted) { return (class_bit(a) & wanted) != 0; })},
    {"class f32",
     lanewise([](u32 a, u32 wanted) { return (class_bit(std::bit_cast<f32>(a)) & wanted) != 0; })},
    {"class f16", lanewise([](u32 a, u32 wanted) {
                    return (class_bit_of_half(a) & wanted) != 0;
                  }).with_source(0, Type::u16)},

    {"v_add_f32", kAdd<f32>},
    {"v_add_f64", kAdd<f64>},
    {"v_add_f16", kAdd<f32>.narrow()},
    {"v_pk_add_f32", kAdd<f32>.with(packed)},
    {"v_pk_add_f16", kAdd<f32>.narrow(packed)},
    {"v_sub_f32", kSubtract},
    {"v_sub_f16", kSubtract.narrow()},
    {"v_subrev_f32", kSubtractReversed},
    {"v_subrev_f16", kSubtractReversed.narrow()},
    {"v_mul_f32", kMultiply<f32>},
    {"v_mul_f64", kMultiply<f64>},
    {"v_mul_f16", kMultiply<f32>.narrow()},
    {"v_pk_mul_f32", kMultiply<f32>.with(packed)},
    {"v_pk_mul_f16", kMultiply<f32>.narrow(packed)},
    {"v_mul_legacy_f32", lanewise([](f32 a, f32 b) { return a == 0 || b == 0 ? 0 : a * b; })},

    {"v_fma_f32", kFma<f32>},
    {"v_fma_f64", kFma<f64>},
    {"v_fmamk_f32", kFma<f32>},
    {"v_fmaak_f32", kFma<f32>},
    {"v_fmac_f32", kFma<f32>.with(Implicit::destination)},
    {"v_fmac_f64", kFma<f64>.with(Implicit::destination)},
    {"v_pk_fma_f32", kFma<f32>.with(packed)},
    {"v_fma_mix_f32", kFma<f32>.with(mixed)},
    {"v_fma_mixlo_f16", kFma<f32>.with(mixed).with_result(Type::f16)},
    {"v_fma_mixhi_f16", kFma<f32>.with(mixed_high).with_result(Type::f16)},
    {"v_fma_f16", kHalfFma.with(keeps_half)},
    {"v_fma_legacy_f16", kHalfFma},
    {"v_pk_fma_f16", kHalfFma.with(packed)},
    {"v_pk_fmac_f16", kHalfFma.with(packed).with(Implicit::destination)},
    {"v_mad_f32", kUnfusedMultiplyAdd},
    {"v_madmk_f32", kUnfusedMultiplyAdd},
    {"v_madak_f32", kUnfusedMultiplyAdd},
    {"v_mac_f32", kUnfusedMultiplyAdd.with(Implicit::destination)},
    {"v_mad_f16", kHalfMultiplyAdd.with(keeps_half)},
    {"v_mad_legacy_f16", kHalfMultiplyAdd},
    {"v_madmk_f16", kHalfMultiplyAdd},
    {"v_madak_f16", kHalfMultiplyAdd},
    {"v_mac_f16", kHalfMultiplyAdd.with(Implicit::destination)},
    {"v_dot2_f32_f16", kHalfDotProduct},
    {"v_dot2c_f32_f16", kHalfDotProduct.with(Implicit::destination)},

    {"v_min_f32", kMin<f32>},
    {"v_min_f64", kMin<f64>},
    {"v_min_f16", kMin<f32>.narrow()},
    {"v_pk_min_f16", kMin<f32>.narrow(packed)},
    {"v_max_f32", kMax<f32>},
    {"v_max_f64", kMax<f64>},
    {"v_max_f16", kMax<f32>.narrow()},
    {"v_pk_max_f16", kMax<f32>.narrow(packed)},
    {"v_min3_f32", kMin3},
    {"v_min3_f16", kMin3.narrow(keeps_half)},
    {"v_max3_f32", kMax3},
    {"v_max3_f16", kMax3.narrow(keeps_half)},
    {"v_med3_f32", kMedian},
    {"v_med3_f16", kMedian.narrow(keeps_half)},

    {"v_div_scale_f32", kDivisionScale<f32>},
    {"v_div_scale_f64", kDivisionScale<f64>},
    {"v_div_fmas_f32", kDivisionFma<f32>},
    {"v_div_fmas_f64", kDivisionFma<f64>},
    {"v_div_fixup_f32", kDivisionFixup<f32>},
    {"v_div_fixup_f64", kDivisionFixup<f64>},
    {"v_div_fixup_f16", kDivisionFixup<f32>.narrow(keeps_half)},
    {"v_div_fixup_legacy_f16", kDivisionFixup<f32>.narrow()},

    {"v_rcp_f32", kReciprocal},
    {"v_rcp_iflag_f32", kReciprocal},
    {"v_rcp_f16", kReciprocal.narrow()},
    {"v_rcp_f64", lanewise([](f64 a) { return 1 / a; })},
    {"v_sqrt_f32", kRoot},
    {"v_sqrt_f16", kRoot.narrow()},
    {"v_sqrt_f64", lanewise([](f64 a) { return std::sqrt(a); })},
    {"v_rsq_f32", kReciprocalRoot},
    {"v_rsq_f16", kReciprocalRoot.narrow()},
    {"v_rsq_f64", lanewise([](f64 a) { return 1 / std::sqrt(a); })},
    {"v_exp_f32", kExp2},
    {"v_exp_f16", kExp2.narrow()},
    {"v_log_f32", kLog2},
    {"v_log_f16", kLog2.narrow()},
    {"v_sin_f32", kSine},
    {"v_sin_f16", kSine.narrow()},
    {"v_cos_f32", kCosine},
    {"v_cos_f16", kCosine.narrow()},
    {"v_trig_preop_f64", lanewise([](f64 a, u32 index) { return two_over_pi_segment(a, index); })},

    {"v_trunc_f32", kTruncate<f32>},
    {"v_trunc_f64", kTruncate<f64>},
    {"v_trunc_f16", kTruncate<f32>.narrow()},
    {"v_ceil_f32", kCeiling<f32>},
    {"v_ceil_f64", kCeiling<f64>},
    {"v_ceil_f16", kCeiling<f32>.narrow()},
    {"v_floor_f32", kFloor<f32>},
    {"v_floor_f64", kFloor<f64>},
    {"v_floor_f16", kFloor<f32>.narrow()},
    {"v_rndne_f32", kRoundToEven<f32>},
    {"v_rndne_f64", kRoundToEven<f64>},
    {"v_rndne_f16", kRoundToEven<f32>.narrow()},
    {"v_fract_f32", kFraction<f32>},
    {"v_fract_f64", kFraction<f64>},
    {"v_fract_f16", kFraction<f32, 11>.narrow()},
    {"v_ldexp_f32", kLdexp<f32>},
    {"v_ldexp_f64", kLdexp<f64>},
    {"v_ldexp_f16", kLdexp<f32>.narrow()},
    {"v_frexp_mant_f32", kMantissa<f32>},
    {"v_frexp_mant_f64", kMantissa<f64>},
    {"v_frexp_mant_f16", kMantissa<f32>.narrow()},
    {"v_frexp_exp_i32_f32", kExponent<f32>},
    {"v_frexp_exp_i32_f64", kExponent<f64>},
    {"v_frexp_exp_i16_f16", kExponent<f32>.narrow()},

    {"v_cvt_f32_f64", kConvert<f32, f64>},
    {"v_cvt_f64_f32", kConvert<f64, f32>},
    {"v_cvt_f32_f16", kConvert<f32, f32>.with_source(0, Type::f16)},
    {"v_cvt_f16_f32", kConvert<f32, f32>.with_result(Type::f16)},
    {"v_cvt_f32_i32", kConvert<f32, i32>},
    {"v_cvt_f32_u32", kConvert<f32, u32>},
    {"v_cvt_f64_i32", kConvert<f64, i32>},
    {"v_cvt_f64_u32", kConvert<f64, u32>},
    {"v_cvt_f16_i16", kConvert<f32, i32>.narrow()},
    {"v_cvt_f16_u16", kConvert<f32, u32>.narrow()},
    {"v_cvt_f32_ubyte0", kByteToFloat<0>},
    {"v_cvt_f32_ubyte1", kByteToFloat<1>},
    {"v_cvt_f32_ubyte2", kByteToFloat<2>},
    {"v_cvt_f32_ubyte3", kByteToFloat<3>},
    {"v_cvt_i32_f32", kToInteger<i32, f32>},
    {"v_cvt_u32_f32", kToInteger<u32, f32>},
    {"v_cvt_i32_f64", kToInteger<i32, f64>},
    {"v_cvt_u32_f64", kToInteger<u32, f64>},
    {"v_cvt_i16_f16", kToInteger<i32, f32, int16_t>.narrow()},
    {"v_cvt_u16_f16", kToInteger<u32, f32, uint16_t>.narrow()},
    {"v_cvt_flr_i32_f32", lanewise([](f32 a) { return to_integer<i32>(std::floor(a)); })},
    {"v_cvt_rpi_i32_f32", lanewise([](f32 a) { return to_integer<i32>(std::floor(a + 0.5F)); })},
    {"v_cvt_pkrtz_f16_f32", lanewise([](f32 low, f32 high) {
       return u32{to_half_toward_zero(high)} << 16 | to_half_toward_zero(low);
     })},
    {"v_pack_b32_f16",
     lanewise([](f32 low, f32 high) { return u32{to_half(high)} << 16 | to_half(low); })
         .narrow()
         .with_result(Type::u32)},
};

}  // namespace

const VectorOpcode* find_float_opcode(std::string_view name) { return find_named(kOpcodes, name); }

}  // namespace baton::sim::gfx9
