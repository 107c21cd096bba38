// A code object loaded on one GPU.
#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "plugins/amdgpu/gpu.h"
#include "plugins/amdgpu/kernel.h"

namespace baton::amdgpu {

class Executable {
 public:
  static Result<std::unique_ptr<Executable>> load(const Gpu& gpu, Image image);

  Executable(const Gpu& gpu, Image image) : gpu_(gpu), image_(image.begin(), image.end()) {}

  // Null if there is none.
  Result<const LoadedKernel*> find_kernel(const std::string& name);
  Result<std::optional<Global>> find_global(const std::string& name) const;

 private:
  Result<> load_and_freeze();
  Result<std::uint64_t> address_of(const std::string& symbol_name,
                                   hsa_executable_symbol_info_t attribute) const;

  // Each of these refers to those before it.
  const Gpu& gpu_;
  const std::vector<std::byte> image_;
  CodeObject object_;
  Owned<hsa_code_object_reader_t, &Driver::hsa_code_object_reader_destroy> reader_;
  Owned<hsa_executable_t, &Driver::hsa_executable_destroy> executable_;

  std::mutex kernels_mutex_;
  std::unordered_map<std::string_view, LoadedKernel> kernels_;
};

}  // namespace baton::amdgpu
