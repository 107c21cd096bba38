#include "sim/gfx9/atomics.h"

#include <algorithm>
#include <bit>
#include <type_traits>

#include "sim/gfx9/bits.h"
#include "sim/gfx9/float_math.h"

namespace baton::sim::gfx9 {
namespace {

template <class Function, class T, class... Data>
constexpr AtomicOperation describe(T (*)(T, Data...)) {
  using Bits = std::conditional_t<sizeof(T) == sizeof(u32), u32, u64>;
  const auto combine = [](u64 old, u64 data, u64 second_data) -> u64 {
    const auto typed = [](u64 bits) { return std::bit_cast<T>(static_cast<Bits>(bits)); };
    if constexpr (sizeof...(Data) == 2) {
      return std::bit_cast<Bits>(Function{}(typed(old), typed(data), typed(second_data)));
    } else {
      return std::bit_cast<Bits>(Function{}(typed(old), typed(data)));
    }
  };
  return {combine, sizeof(T), sizeof...(Data) == 2};
}

template <class Function>
constexpr AtomicOperation atomic(Function function) {
  return describe<Function>(+function);
}

template <class T>
constexpr auto kSwap = atomic([](T, T data) { return data; });
template <class T>
constexpr auto kAdd = atomic([](T old, T data) { return old + data; });
template <class T>
constexpr auto kSubtract = atomic([](T old, T data) { return old - data; });
template <class T>
constexpr auto kSubtractFromData = atomic([](T old, T data) { return data - old; });
template <class T>
constexpr auto kMin = atomic([](T old, T data) { return std::min(old, data); });
template <class T>
constexpr auto kMax = atomic([](T old, T data) { return std::max(old, data); });
template <class T>
constexpr auto kFloatMin = atomic([](T old, T data) { return minimum(old, data); });
template <class T>
constexpr auto kFloatMax = atomic([](T old, T data) { return maximum(old, data); });
template <class T>
constexpr auto kAnd = atomic([](T old, T data) { return old & data; });
template <class T>
constexpr auto kOr = atomic([](T old, T data) { return old | data; });
template <class T>
constexpr auto kXor = atomic([](T old, T data) { return old ^ data; });
template <class T>
constexpr auto kMaskedOr = atomic([](T old, T mask, T data) { return (old & ~mask) | data; });
template <class T>
constexpr auto kIncrement = atomic([](T old, T limit) { return old >= limit ? 0 : old + 1; });
template <class T>
constexpr auto kDecrement =
    atomic([](T old, T limit) { return old == 0 || old > limit ? limit : old - 1; });

// The LDS takes the two operands of a compare-and-swap in the other order.
template <class T>
constexpr auto kCompareSwap =
    atomic([](T old, T data, T expected) { return old == expected ? data : old; });
template <class T>
constexpr auto kCompareStore =
    atomic([](T old, T expected, T data) { return old == expected ? data : old; });

constexpr auto kAddHalves = atomic([](u32 old, u32 data) {
  const auto sum = [](u32 a, u32 b) -> u32 { return to_half(from_half(a) + from_half(b)); };
  return sum(old >> 16, data >> 16) << 16 | sum(old, data);
});

struct AtomicOpcode {
  std::string_view memory_name;
  std::string_view lds_name;
  AtomicOperation operation;
};

constexpr AtomicOpcode kAtomicOpcodes[] = {
    {"swap", "wrxchg_b32", kSwap<u32>},
    {"swap_x2", "wrxchg_b64", kSwap<u64>},
    {"cmpswap", "", kCompareSwap<u32>},
    {"cmpswap_x2", "", kCompareSwap<u64>},
    {"", "cmpst_b32", kCompareStore<u32>},
    {"", "cmpst_b64", kCompareStore<u64>},
    {"", "cmpst_f32", kCompareStore<float>},
    {"", "cmpst_f64", kCompareStore<double>},
    {"add", "add_u32", kAdd<u32>},
    {"add_x2", "add_u64", kAdd<u64>},
    {"add_f32", "add_f32", kAdd<float>},
    {"add_f64", "add_f64", kAdd<double>},
    {"pk_add_f16", "pk_add_f16", kAddHalves},
    {"sub", "sub_u32", kSubtract<u32>},
    {"sub_x2", "sub_u64", kSubtract<u64>},
    {"", "rsub_u32", kSubtractFromData<u32>},
    {"", "rsub_u64", kSubtractFromData<u64>},
    {"smin", "min_i32", kMin<i32>},
    {"smin_x2", "min_i64", kMin<i64>},
    {"umin", "min_u32", kMin<u32>},
    {"umin_x2", "min_u64", kMin<u64>},
    {"", "min_f32", kFloatMin<float>},
    {"min_f64", "min_f64", kFloatMin<double>},
    {"smax", "max_i32", kMax<i32>},
    {"smax_x2", "max_i64", kMax<i64>},
    {"umax", "max_u32", kMax<u32>},
    {"umax_x2", "max_u64", kMax<u64>},
    {"", "max_f32", kFloatMax<float>},
    {"max_f64", "max_f64", kFloatMax<double>},
    {"and", "and_b32", kAnd<u32>},
    {"and_x2", "and_b64", kAnd<u64>},
    {"or", "or_b32", kOr<u32>},
    {"or_x2", "or_b64", kOr<u64>},
    {"xor", "xor_b32", kXor<u32>},
    {"xor_x2", "xor_b64", kXor<u64>},
    {"", "mskor_b32", kMaskedOr<u32>},
    {"", "mskor_b64", kMaskedOr<u64>},
    {"inc", "inc_u32", kIncrement<u32>},
    {"inc_x2", "inc_u64", kIncrement<u64>},
    {"dec", "dec_u32", kDecrement<u32>},
    {"dec_x2", "dec_u64", kDecrement<u64>},
};

const AtomicOperation* find_atomic(std::string_view AtomicOpcode::* column, std::string_view name) {
  for (const AtomicOpcode& opcode : kAtomicOpcodes) {
    if (opcode.*column == name) return &opcode.operation;
  }
  return nullptr;
}

}  // namespace

const AtomicOperation* find_memory_atomic(std::string_view name) {
  return find_atomic(&AtomicOpcode::memory_name, name);
}

const AtomicOperation* find_lds_atomic(std::string_view name) {
  return find_atomic(&AtomicOpcode::lds_name, name);
}

}  // namespace baton::sim::gfx9
