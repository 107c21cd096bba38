#include "plugins/amdgpu/copy_kernel.h"

#include <algorithm>

#include "plugins/amdgpu/copy_kernel_images.h"
#include "plugins/amdgpu/device/copy_table.h"

namespace baton::amdgpu {
namespace {

// A group has 4 KiB of loads in flight, so a piece of that size takes one trip over the link.
// Pieces grow once there are enough of them to fill the link.
constexpr std::size_t min_piece_bytes = 4 << 10;
constexpr std::size_t max_piece_bytes = 1 << 30;
constexpr std::size_t enough_pieces = 1024;

std::size_t piece_bytes(std::size_t total_bytes) {
  const auto multiple = total_bytes / (enough_pieces * min_piece_bytes) + 1;
  return std::min(multiple * min_piece_bytes, max_piece_bytes);
}

}  // namespace

std::unique_ptr<CopyKernel> CopyKernel::load(const Gpu& gpu) {
  for (const Image image : copy_kernel_images()) {
    if (!TargetId::from_elf_flags(ElfFile::peek(image)->e_flags).runs_on(gpu.agent.isas)) continue;
    auto executable = Executable::load(gpu, image);
    if (!executable) continue;
    const LoadedKernel* kernel = (*executable)->find_kernel("baton_copy").value_or(nullptr);
    if (kernel) return std::make_unique<CopyKernel>(*std::move(executable), *kernel);
  }
  return nullptr;
}

CopyKernel::CopyKernel(std::unique_ptr<Executable> executable, const LoadedKernel& kernel)
    : executable_(std::move(executable)) {
  kernel.write_dispatch({.group_size = {baton_copy_group_size, 1, 1}}, nullptr, one_group_);
}

std::size_t CopyKernel::kernarg_bytes(std::size_t copies, std::size_t total_bytes) {
  const auto most_pieces =
      copies + (total_bytes < min_piece_bytes ? 0 : total_bytes / piece_bytes(total_bytes));
  return sizeof(BatonCopyArguments) + most_pieces * sizeof(BatonCopyPiece);
}

// The kernel reads no hidden arguments, so the later pieces directly follow the first.
void CopyKernel::write_dispatch(std::span<const Copy> copies, std::span<const v2::Fill> fills,
                                std::size_t total_bytes, std::byte* kernargs,
                                hsa_kernel_dispatch_packet_t& packet) const {
  auto* pieces =
      reinterpret_cast<BatonCopyPiece*>(kernargs + offsetof(BatonCopyArguments, first_piece));
  reinterpret_cast<BatonCopyArguments*>(kernargs)->later_pieces =
      reinterpret_cast<std::uintptr_t>(pieces + 1);

  const std::size_t step = piece_bytes(total_bytes);
  std::uint32_t count = 0;
  for (const Copy& copy : copies) {
    if (copy.route != Route::kernel) continue;
    for (std::size_t at = 0; at < copy.size; at += step)
      pieces[count++] = {.to = reinterpret_cast<std::uintptr_t>(copy.to) + at,
                         .from = reinterpret_cast<std::uintptr_t>(copy.from) + at,
                         .size = std::min(step, copy.size - at)};
  }
  for (const v2::Fill& fill : fills) {
    const std::uint64_t fill_bits =
        std::uint64_t{1} << baton_fill_flag_bit | std::to_integer<std::uint64_t>(fill.value)
                                                      << baton_fill_value_shift;
    for (std::size_t at = 0; at < fill.size; at += step)
      pieces[count++] = {.to = reinterpret_cast<std::uintptr_t>(fill.to) + at,
                         .size = std::min(step, fill.size - at) | fill_bits};
  }
  const std::uint16_t header = packet.header;
  packet = one_group_;
  packet.header = header;
  packet.grid_size_x = count * baton_copy_group_size;
  packet.kernarg_address = kernargs;
}

}  // namespace baton::amdgpu
