// The structures and flags that clang emits on x86-64 and that LLVM's libomptarget passes on to its
// plugins, so that both forms of Baton read them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// Marks a function of the library's ABI; exports.map lists them by pattern.
#define BATON_EXPORT extern "C" [[gnu::visibility("default")]]

namespace baton::abi {

struct DeviceImage {
  const std::byte* begin;
  const std::byte* end;
  const std::byte* entries_begin;
  const std::byte* entries_end;
};

struct BinaryDescriptor {
  std::int32_t image_count;
  const DeviceImage* images;
  const std::byte* entries_begin;
  const std::byte* entries_end;
};

// Until clang 19.
struct OldEntry {
  void* address;
  const char* name;
  std::uint64_t size;
  std::uint32_t flags;
  std::uint32_t data;
};

namespace entry_flag {
inline constexpr std::uint32_t link = 0x1;
inline constexpr std::uint32_t constructor = 0x2;
inline constexpr std::uint32_t destructor = 0x4;
inline constexpr std::uint32_t indirect = 0x8;
inline constexpr std::uint32_t requirements = 0x10;
inline constexpr std::uint32_t virtual_table = 0x20;
inline constexpr std::uint32_t known = 0x3f;
}  // namespace entry_flag

namespace requirement {
inline constexpr std::uint64_t reverse_offload = 0x2;
inline constexpr std::uint64_t unified_shared_memory = 0x8;
inline constexpr std::uint64_t known = 0x1f;
}  // namespace requirement

using Mapper = void (*)(void* handle, void* base, void* begin, std::int64_t size,
                        std::uint64_t type, const char* name);

// A construct's map clauses, as parallel arrays. Names and mappers may be null.
struct MapArrays {
  std::size_t count;
  void** bases;
  void** begins;
  const std::int64_t* sizes;
  const std::uint64_t* types;
  const char* const* names;  // Each ";expression;file;line;column;;"
  const Mapper* mappers;
};

struct KernelArguments {
  std::uint32_t version;
  std::uint32_t count;
  void** bases;
  void** begins;
  const std::int64_t* sizes;
  const std::uint64_t* types;
  const char* const* names;
  const Mapper* mappers;
  std::uint64_t trip_count;
  std::uint64_t flags;
  std::array<std::uint32_t, 3> teams;
  std::array<std::uint32_t, 3> threads;
  std::uint32_t dynamic_shared_bytes;

  MapArrays maps() const { return {count, bases, begins, sizes, types, names, mappers}; }
};

// The compiler passes -1 where there is no teams construct, and may for threads too.
constexpr bool is_absent_clause(std::uint32_t value) {
  return static_cast<std::int32_t>(value) < 0;
}

namespace kernel_flag {
inline constexpr std::uint64_t nowait = 0x1;
inline constexpr std::uint64_t shared_memory_fallback = 0xc;
// Clang 23 sets this for ompx_bare, whose execution mode says the same.
inline constexpr std::uint64_t exact_shape = 0x40;
inline constexpr std::uint64_t known = nowait | shared_memory_fallback | exact_shape;
}  // namespace kernel_flag

static_assert(sizeof(BinaryDescriptor) == 32 && sizeof(OldEntry) == 32);
static_assert(sizeof(KernelArguments) == 104);

}  // namespace baton::abi
