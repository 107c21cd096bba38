// Fills in a region's launch: its kernel, its shape, and its arguments as each version of clang
// wants them. One thread at a time.
#pragma once

#include "runtime/devices/target_device.h"
#include "runtime/mapping/mapping.h"

namespace baton {

class RegionLaunch {
 public:
  RegionLaunch(TargetDevice& device, Launch& launch) : device_(device), launch_(launch) {}

  // Finds the kernel, which the first time loads its image, and shapes the launch.
  Result<const KernelPlan*> prepare(const void* key, const abi::KernelArguments& arguments);

  // What the launch needs mapped besides the region's items.
  Mapping::Scratch environment() const {
    return {environment_bytes_, std::as_bytes(std::span(environment_header_))};
  }

  // Once the region has been mapped.
  void pass_arguments(Mapping& mapping);

 private:
  struct KnownRegion {
    const void* key = nullptr;
    std::uint64_t epoch = Registry::no_epoch;
    Region region;
    std::optional<std::uint32_t> static_shared_bytes;
  };

  TargetDevice& device_;
  Launch& launch_;
  Region region_;
  std::uint32_t version_ = 0;  // Of the compiler's arguments.
  TeamBlock team_block_;
  std::size_t environment_bytes_ = 0;
  LaunchEnvironmentHeader environment_header_ = {};
  std::vector<const std::uint64_t*> argument_addresses_;

  // Asking the image cache takes a lock, which another thread may hold while it loads an image.
  std::array<KnownRegion, 128> known_regions_;
};

}  // namespace baton
