// Our own scatter and gather kernel, which moves all of a phase's Route::kernel copies, and its
// fills, in one dispatch. The host cuts them into pieces, one for each group of the grid.
#pragma once

#include "plugins/amdgpu/executable.h"

namespace baton::amdgpu {

class CopyKernel {
 public:
  // Null if there is no build for this GPU, or if it does not load: the copy engines serve then.
  static std::unique_ptr<CopyKernel> load(const Gpu& gpu);

  CopyKernel(std::unique_ptr<Executable> executable, const LoadedKernel& kernel);

  // Enough kernarg memory for that many copies and fills with that many bytes in all.
  static std::size_t kernarg_bytes(std::size_t copies, std::size_t total_bytes);

  // Takes the fills, and those of the copies that have Route::kernel. There must be one of either.
  void write_dispatch(std::span<const Copy> copies, std::span<const v2::Fill> fills,
                      std::size_t total_bytes, std::byte* kernargs,
                      hsa_kernel_dispatch_packet_t& packet) const;

 private:
  std::unique_ptr<Executable> executable_;
  hsa_kernel_dispatch_packet_t one_group_{};
};

}  // namespace baton::amdgpu
