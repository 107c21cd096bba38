#include "common/backend/backend.h"

#include "common/image/jit/jit.h"

namespace baton {

bool Backend::recognizes(const OffloadImage& image) const {
  if (!image.is_bitcode()) return plugin_->recognizes(image.code);
  const Vendor vendor = jit::bitcode_vendor(image);
  return (vendor == Vendor::amd && name_ == "amdgpu") ||
         (vendor == Vendor::nvidia && name_ == "cuda") || (vendor == Vendor::cpu && is_host());
}

const Result<std::vector<DeviceInfo>>& Backend::discover() {
  if (!devices_) devices_ = plugin_->discover();
  return *devices_;
}

Result<OffloadImage> Backend::select_image(std::size_t device,
                                           std::span<const OffloadImage> images) const {
  const DeviceInfo& info = (**devices_)[device];
  std::string misfits;
  for (const OffloadImage& image : images) {
    misfits.append(misfits.empty() ? "" : "; ").append(image.kind());
    if (image.is_bitcode()) {
      if (const auto distance = jit::distance_to(image, info.architecture); !distance)
        misfits += fmt::format(" ({})", distance.error().message);
    } else if (recognizes(image)) {
      const auto checked = plugin_->check_image(device, image.code);
      if (checked) return image;
      misfits += fmt::format(" ({})", checked.error().message);
    }
  }
  if (const auto* bitcode = jit::nearest_bitcode(images, info.architecture)) return *bitcode;
  const std::string_view processor =
      std::string_view(info.architecture).substr(0, info.architecture.find(':'));
  return fail("no image runs on {} ({}). The program has: {}. Build it with {}{}", info.name,
              info.architecture, misfits.empty() ? "none" : misfits,
              info.vendor == Vendor::cpu ? "-fopenmp-targets=" : "--offload-arch=",
              info.vendor == Vendor::cpu ? "x86_64-pc-linux-gnu" : processor);
}

Result<std::unique_ptr<DeviceContext>> Backend::open(std::size_t device, const Settings& settings) {
  auto opened = BATON_TRY(plugin_->open(device, settings.device));
  return std::make_unique<DeviceContext>(std::move(opened), (**devices_)[device],
                                         properties(device), pins_, settings);
}

}  // namespace baton
