#include "plugins/amdgpu/copy_kernel_images.h"

#include <elf.h>
#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <string>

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
namespace {

// In the low byte of e_flags.
constexpr std::byte gfx942_machine{0x4c};
constexpr std::byte gfx950_machine{0x4f};
constexpr std::size_t machine_offset = offsetof(Elf64_Ehdr, e_flags);

std::vector<Image> embedded_images() {
  std::vector<Image> images;
  for (const std::byte* next = baton_copy_kernels;;) {
    std::uint64_t size = 0;
    std::memcpy(&size, next, sizeof size);
    if (size == 0) return images;
    images.emplace_back(next + sizeof size, size);
    next += sizeof size + size;
  }
}

// A code object names its processor twice: in the ELF header and in the metadata.
std::string relabel_for_gfx950(Image gfx942_image) {
  constexpr std::string_view old_name = "amdhsa--gfx942";
  std::string bytes(reinterpret_cast<const char*>(gfx942_image.data()), gfx942_image.size());
  bytes[machine_offset] = static_cast<char>(gfx950_machine);
  if (const auto at = bytes.find(old_name); at != std::string::npos)
    bytes.replace(at, old_name.size(), "amdhsa--gfx950");
  return bytes;
}

// Made once and never freed, since a device may be opened from a static object's destructor. Unlike
// a function's static, pthread_once starts again in a child that was forked meanwhile.
constinit pthread_once_t gfx950_once = PTHREAD_ONCE_INIT;
constinit const std::string* gfx950_image = nullptr;

void make_gfx950_image() {
  for (const Image image : embedded_images())
    if (image[machine_offset] == gfx942_machine && !gfx950_image)
      gfx950_image = new std::string(relabel_for_gfx950(image));
}

}  // namespace

// Clang 19 knows neither gfx950 nor gfx9-4-generic, the target for code that runs on both gfx942
// and gfx950. By LLVM's guide, that target lacks only the FP8, BF8 and XF32 instructions. The copy
// kernel has none, so gfx942's build serves. The tests check that against a newer clang.
std::vector<Image> copy_kernel_images() {
  std::vector<Image> images = embedded_images();
  const auto build_for = [&](std::byte machine) {
    return std::ranges::find(images, machine, [](Image image) { return image[machine_offset]; });
  };
  const auto gfx942 = build_for(gfx942_machine);
  if (gfx942 != images.end() && build_for(gfx950_machine) == images.end()) {
    pthread_once(&gfx950_once, make_gfx950_image);
    images.insert(gfx942 + 1, std::as_bytes(std::span(*gfx950_image)));
  }
  return images;
}

}  // namespace baton::amdgpu
