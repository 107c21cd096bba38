#include "plugins/amdgpu/kernel.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace baton::amdgpu {
namespace {

constexpr std::uint64_t default_stack_bytes = 16 << 10;
constexpr std::uint64_t max_scratch_bytes_per_wave = 8191 << 10;  // COMPUTE_TMPRING_SIZE.WAVESIZE

// Version 4 has only global offsets and pointers to services, all zero for us. Its kernels read
// their shape from the dispatch packet.
constexpr std::uint32_t version4_hidden_bytes = 56;

// Versions 5 and 6. The compiler addresses these from the end of the explicit arguments.
struct Version5Hidden {
  std::array<std::uint32_t, 3> groups;
  std::array<std::uint16_t, 3> group_size;
  std::byte remainders_and_offsets[46];
  std::uint16_t dimensions;
  std::byte services[54];
  std::uint32_t dynamic_shared_bytes;
  std::byte reserved_and_apertures[76];
  const hsa_queue_t* queue;
  std::byte reserved[48];
};
static_assert(sizeof(Version5Hidden) == 256 && offsetof(Version5Hidden, group_size) == 12 &&
              offsetof(Version5Hidden, dimensions) == 64 &&
              offsetof(Version5Hidden, dynamic_shared_bytes) == 120 &&
              offsetof(Version5Hidden, queue) == 200);

inline std::uint16_t dimensions(const Launch& launch) {
  if (launch.groups[2] > 1 || launch.group_size[2] > 1) return 3;
  return launch.groups[1] > 1 || launch.group_size[1] > 1 ? 2 : 1;
}

std::string shape_text(const std::array<std::uint32_t, 3>& sizes) {
  return fmt::format("{}x{}x{}", sizes[0], sizes[1], sizes[2]);
}

}  // namespace

Result<LoadedKernel> LoadedKernel::create(std::string_view name,
                                          const KernelDescription& description,
                                          int code_object_version, std::uint64_t address,
                                          const DeviceInfo& device, const DeviceOptions& options) {
  const KernelMetadata& metadata = description.metadata;
  if (metadata.needs_apertures)
    return fail("kernel {} is for a GPU older than gfx9, which is not supported", name);
  if (description.shared_bytes > device.max_shared_bytes)
    return fail("kernel {} needs {} bytes of shared memory (LDS), and the GPU has {}", name,
                description.shared_bytes, device.max_shared_bytes);

  const auto max_private_bytes = max_scratch_bytes_per_wave / description.wave_size;
  const auto stack_bytes =
      description.has_dynamic_stack ? options.stack_bytes.value_or(default_stack_bytes) : 0;
  if (stack_bytes > max_private_bytes ||
      description.private_bytes > max_private_bytes - stack_bytes)
    return fail("kernel {} needs {} bytes of frame and {} of stack per thread; the GPU allows {}",
                name, description.private_bytes, stack_bytes, max_private_bytes);

  LoadedKernel kernel;
  kernel.info = {.max_group_size = std::min(metadata.max_group_size, device.max_group_size),
                 .wave_size = description.wave_size};
  kernel.name_ = name;
  kernel.address_ = address;
  kernel.shared_bytes_ = description.shared_bytes;
  kernel.max_dynamic_shared_bytes_ = device.max_shared_bytes - description.shared_bytes;
  kernel.private_bytes_ = description.private_bytes + stack_bytes;
  kernel.vector_registers_ = metadata.vector_registers;
  kernel.scalar_registers_ = metadata.scalar_registers;

  kernel.parameters_ = metadata.parameters;
  for (std::size_t i = 0; i < metadata.parameters.size(); ++i) {
    const auto [offset, size] = metadata.parameters[i];
    if (size > sizeof(std::uint64_t))
      return fail("parameter {} of kernel {} has {} bytes; at most 8 can be passed", i, name, size);
    if (size != sizeof(std::uint64_t) || offset != i * size) kernel.parameters_are_words_ = false;
  }

  // Version 4 kernels may read the block without declaring it. Later ones declare what they read.
  kernel.hidden_offset_ = (description.explicit_bytes + 7) & ~7U;
  std::uint32_t hidden_bytes = 0;
  if (code_object_version == 4) {
    kernel.hidden_ = HiddenArguments::version4;
    hidden_bytes = version4_hidden_bytes;
  } else if (metadata.kernarg_bytes > kernel.hidden_offset_) {
    kernel.hidden_ = HiddenArguments::version5;
    hidden_bytes = sizeof(Version5Hidden);
  }
  kernel.kernarg_bytes_ = std::max(metadata.kernarg_bytes, kernel.hidden_offset_ + hidden_bytes);
  return kernel;
}

bool LoadedKernel::allows_shape(const Launch& launch) const {
  // Each factor is bounded before it is multiplied, and 0 wraps around to a large number.
  const auto fits = [&](std::size_t axis) {
    const auto work_items = std::uint64_t{launch.groups[axis]} * launch.group_size[axis];
    return launch.group_size[axis] <= info.max_group_size &&
           work_items - 1 < std::numeric_limits<std::uint32_t>::max();
  };
  const auto& size = launch.group_size;
  return fits(0) && fits(1) && fits(2) &&
         std::uint64_t{size[0]} * size[1] * size[2] <= info.max_group_size;
}

Failure LoadedKernel::refusal(const Launch& launch) const {
  if (launch.arguments.size() != parameters_.size())
    return fail("kernel {} takes {} arguments, not {}", name_, parameters_.size(),
                launch.arguments.size());
  if (!allows_shape(launch))
    return fail(
        "kernel {} cannot run {} groups of {} threads: it allows 1 to {} threads a group, and "
        "fewer than 2^32 along an axis",
        name_, shape_text(launch.groups), shape_text(launch.group_size), info.max_group_size);
  return fail("kernel {} has room for {} bytes of dynamic shared memory (LDS), not {}", name_,
              max_dynamic_shared_bytes_, launch.dynamic_shared_bytes);
}

void LoadedKernel::write_arguments(const Launch& launch, const hsa_queue_t* queue,
                                   std::byte* kernargs) const {
  if (parameters_are_words_) {
    std::copy(launch.arguments.begin(), launch.arguments.end(),
              reinterpret_cast<std::uint64_t*>(kernargs));
  } else {
    std::memset(kernargs, 0, hidden_offset_);
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      std::memcpy(kernargs + parameters_[i].offset, &launch.arguments[i], parameters_[i].size);
  }
  if (hidden_ == HiddenArguments::none) return;
  std::memset(kernargs + hidden_offset_, 0, kernarg_bytes_ - hidden_offset_);
  if (hidden_ == HiddenArguments::version4) return;

  auto& hidden = *reinterpret_cast<Version5Hidden*>(kernargs + hidden_offset_);
  hidden.groups = launch.groups;
  for (std::size_t axis = 0; axis < 3; ++axis) hidden.group_size[axis] = launch.group_size[axis];
  hidden.dimensions = dimensions(launch);
  hidden.dynamic_shared_bytes = launch.dynamic_shared_bytes;
  hidden.queue = queue;
}

void LoadedKernel::write_dispatch(const Launch& launch, void* kernargs,
                                  hsa_kernel_dispatch_packet_t& packet) const {
  packet.setup = dimensions(launch) << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS;
  packet.workgroup_size_x = launch.group_size[0];
  packet.workgroup_size_y = launch.group_size[1];
  packet.workgroup_size_z = launch.group_size[2];
  packet.grid_size_x = launch.groups[0] * launch.group_size[0];
  packet.grid_size_y = launch.groups[1] * launch.group_size[1];
  packet.grid_size_z = launch.groups[2] * launch.group_size[2];
  packet.private_segment_size = private_bytes_;
  packet.group_segment_size = shared_bytes_ + launch.dynamic_shared_bytes;
  packet.kernel_object = address_;
  packet.kernarg_address = kernargs;
}

}  // namespace baton::amdgpu
