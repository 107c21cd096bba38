// The MessagePack note in which a code object describes its kernels.
#pragma once

#include <string_view>
#include <vector>

#include "baton/elf.h"

namespace baton::amdgpu {

inline constexpr std::size_t max_metadata_bytes = std::size_t{256} << 20;

struct Parameter {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

struct KernelMetadata {
  std::string_view symbol;            // Of the descriptor: "<name>.kd".
  std::vector<Parameter> parameters;  // The explicit ones.
  std::uint32_t kernarg_bytes = 0;
  std::uint32_t kernarg_alignment = 0;
  std::uint32_t max_group_size = 0;
  std::uint32_t vector_registers = 0;  // Accumulation registers included.
  std::uint32_t scalar_registers = 0;
  bool needs_apertures = false;  // Only code for GPUs before gfx9 does.
};

// The strings point into the notes.
struct Metadata {
  std::string_view target;
  std::vector<KernelMetadata> kernels;
  bool uses_printf_buffer = false;
};

// Adds what one note says: a code object linked from several files has several.
Result<> read_metadata(Bytes note, Metadata& metadata);

}  // namespace baton::amdgpu
