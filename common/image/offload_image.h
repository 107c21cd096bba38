// Device code as a program carries it: bare, or inside the wrapper of clang 16 and 17.
#pragma once

#include <string>

#include "baton/elf.h"

namespace baton {

inline constexpr std::uint64_t max_image_bytes = std::uint64_t{16} << 30;

// Views into the program's memory.
struct OffloadImage {
  Bytes code;
  bool was_wrapped = false;
  std::string_view architecture;  // Known only from a wrapper.

  bool is_bitcode() const;

  // "AMDGPU", "x86-64", "nvptx64-nvidia-cuda bitcode": for messages.
  std::string kind() const;

  // The major version of the clang that built the code, if it says so, else 0.
  int clang_version() const;
};

Result<OffloadImage> unwrap_image(Bytes bytes);

}  // namespace baton
