// A loaded kernel, with all that does not change between its launches worked out.
#pragma once

#include <hsa/hsa.h>

#include "baton/v2/plugin.h"
#include "plugins/amdgpu/code_object.h"

namespace baton::amdgpu {

class LoadedKernel : public Kernel {
 public:
  // `address` is that of the descriptor on the device. The name and description must outlive it.
  static Result<LoadedKernel> create(std::string_view name, const KernelDescription& description,
                                     int code_object_version, std::uint64_t address,
                                     const DeviceInfo& device, const DeviceOptions& options);

  std::string_view name() const { return name_; }
  std::size_t kernarg_bytes() const { return kernarg_bytes_; }
  v2::KernelResources resources() const {
    return {vector_registers_, scalar_registers_, private_bytes_, shared_bytes_};
  }

  // A launch that breaks a limit would stop its hardware queue for good, so it is refused here.
  Result<> check(const Launch& launch) const {
    if (launch.arguments.size() == parameters_.size() && allows_shape(launch) &&
        launch.dynamic_shared_bytes <= max_dynamic_shared_bytes_) [[likely]]
      return {};
    return refusal(launch);
  }

  // Fills kernarg_bytes() at `kernargs` with a checked launch's explicit and hidden arguments.
  void write_arguments(const Launch& launch, const hsa_queue_t* queue, std::byte* kernargs) const;

  // Fills all of the packet but its header and signal.
  void write_dispatch(const Launch& launch, void* kernargs,
                      hsa_kernel_dispatch_packet_t& packet) const;

 private:
  enum class HiddenArguments : std::uint8_t { none, version4, version5 };

  bool allows_shape(const Launch& launch) const;
  [[gnu::cold]] Failure refusal(const Launch& launch) const;

  std::string_view name_;
  std::span<const Parameter> parameters_;
  std::uint64_t address_ = 0;
  std::uint32_t kernarg_bytes_ = 0;
  std::uint32_t hidden_offset_ = 0;
  std::uint32_t shared_bytes_ = 0;
  std::uint32_t max_dynamic_shared_bytes_ = 0;
  std::uint32_t private_bytes_ = 0;
  std::uint32_t vector_registers_ = 0;
  std::uint32_t scalar_registers_ = 0;
  HiddenArguments hidden_ = HiddenArguments::none;
  bool parameters_are_words_ = true;  // Eight bytes each and without gaps, as OpenMP's are.
};

}  // namespace baton::amdgpu
