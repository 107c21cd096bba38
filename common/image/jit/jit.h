// Turns the bitcode of -fopenmp-target-jit into device code, through the disk cache. Any thread may
// call.
#pragma once

#include "common/base/settings.h"
#include "common/image/offload_image.h"

namespace baton::jit {

// Whose devices the image is for. Vendor::other for anything but bitcode that Baton can compile.
Vendor bitcode_vendor(const OffloadImage& image);

// How far the bitcode is from the architecture, 0 being made for it; or why it does not suit.
Result<int> distance_to(const OffloadImage& image, std::string_view architecture);

// The bitcode image that suits the architecture best, or null. Compiles nothing.
const OffloadImage* nearest_bitcode(std::span<const OffloadImage> images,
                                    std::string_view architecture);

struct DeviceCode {
  std::string code;
  bool was_cached = false;
  std::string entry_path;         // Empty if the code is not in the cache,
  std::optional<Error> obstacle;  // and why not, unless the user has turned the cache off.
};

// Takes the code from the cache, or waits for a process that is compiling it, or compiles it.
Result<DeviceCode> wait_for_code(const OffloadImage& image, std::string_view architecture,
                                 const JitSettings& settings);

// For loading on a device: also warns of an obstacle, once in a process, and sees to it that an
// x86-64 image will find libomp.
Result<DeviceCode> wait_for_loadable_code(const OffloadImage& image, const DeviceInfo& device,
                                          const JitSettings& settings);

}  // namespace baton::jit
