#include "plugins/amdgpu/copy_kernel_images.h"

#include <cstring>

// Each image follows its size in eight bytes, and a size of 0 ends the list. The build generates
// the included file, with one `image "path"` line for each.
asm(R"(
  .macro image path
    .quad 2f - 1f
    1: .incbin "\path"
    2:
  .endm
  .pushsection .rodata.baton_copy_kernels, "a"
  .globl baton_copy_kernels
  .hidden baton_copy_kernels
  baton_copy_kernels:
)"
#include "copy_kernel_list.inc"
    R"(
  .quad 0
  .popsection
)");

extern "C" [[gnu::visibility("hidden")]] const std::byte baton_copy_kernels[];

namespace baton::amdgpu {

std::vector<Image> copy_kernel_images() {
  std::vector<Image> images;
  for (const std::byte* next = baton_copy_kernels;;) {
    std::uint64_t size = 0;
    std::memcpy(&size, next, sizeof size);
    if (size == 0) return images;
    images.emplace_back(next + sizeof size, size);
    next += sizeof size + size;
  }
}

}  // namespace baton::amdgpu
