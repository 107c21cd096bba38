#include "plugins/version1/adapted_plugin.h"

#include "plugins/version1/adapted_device.h"

namespace baton::version1 {
namespace {

// Version 1 has no properties: it promised this treatment to whoever named these vendors.
v2::DeviceProperties properties_of(Vendor vendor) {
  if (vendor == Vendor::amd)
    return {.waiting_copy_blocks_engine = true,
            .max_grid_threads = UINT32_MAX,
            .needs_heap_block = true,
            .suits_zero_copy = true,
            .pageable_memory_advice = "try HSA_XNACK=1"};
  if (vendor == Vendor::nvidia) return {.default_group_size = 128, .default_groups = 3200};
  return {.runs_host_code = vendor == Vendor::cpu};
}

class AdaptedPlugin final : public v2::Plugin {
 public:
  explicit AdaptedPlugin(std::unique_ptr<baton::Plugin> plugin) : plugin_(std::move(plugin)) {}

  bool recognizes(Image image) const override { return plugin_->recognizes(image); }

  Result<std::vector<DeviceInfo>> discover() override {
    devices_ = BATON_TRY(plugin_->discover());
    return devices_;
  }

  v2::DeviceProperties properties(std::size_t device) const override {
    return properties_of(devices_[device].vendor);
  }

  Result<> check_image(std::size_t device, Image image) const override {
    return plugin_->check_image(device, image);
  }

  Result<std::unique_ptr<v2::Device>> open(std::size_t device,
                                           const DeviceOptions& options) override {
    auto opened = BATON_TRY(plugin_->open(device, options));
    return std::make_unique<AdaptedDevice>(std::move(opened), devices_[device].runs_in_submit);
  }

 private:
  const std::unique_ptr<baton::Plugin> plugin_;
  std::vector<DeviceInfo> devices_;
};

}  // namespace

std::unique_ptr<v2::Plugin> adapt(std::unique_ptr<Plugin> plugin) {
  return std::make_unique<AdaptedPlugin>(std::move(plugin));
}

}  // namespace baton::version1
