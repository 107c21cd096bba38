#include "plugins/amdgpu/amdgpu_plugin.h"

#include "plugins/amdgpu/amd_device.h"
#include "plugins/amdgpu/code_object.h"
#include "plugins/shared/submissions.h"

namespace baton::amdgpu {
namespace {

class AmdPlugin final : public v2::Plugin {
 public:
  explicit AmdPlugin(v2::GpuPolicy policy) : policy_(policy) {}

  bool recognizes(Image image) const override { return is_code_object(image); }

  Result<std::vector<DeviceInfo>> discover() override {
    driver_ = BATON_TRY(Driver::start());
    agents_ = BATON_TRY(find_gpus(*driver_));
    std::vector<DeviceInfo> devices;
    devices.reserve(agents_.size());
    for (const auto& agent : agents_) devices.push_back(agent.info);
    return devices;
  }

  // The default shape is LLVM's, since programs have been tuned against it.
  v2::DeviceProperties properties(std::size_t /*device*/) const override {
    return {.batches_in_flight = max_batches_in_flight,
            .waiting_copy_blocks_engine = true,
            .default_group_size = 256,
            .max_grid_threads = UINT32_MAX,
            .needs_heap_block = true,
            .suits_zero_copy = true,
            .pageable_memory_advice = "try HSA_XNACK=1"};
  }

  Result<> check_image(std::size_t device, Image image) const override {
    BATON_TRY(check_number(device));
    return check_target(image, agents_[device].isas);
  }

  Result<std::unique_ptr<v2::Device>> open(std::size_t device,
                                           const DeviceOptions& options) override {
    BATON_TRY(check_number(device));
    BATON_TRY(driver_->check_running());
    const GpuAgent& agent = agents_[device];
    if (policy_.arguments_on_device && !can_access(*driver_, agent.nearest_host.handle, agent.pool))
      return fail(
          "BATON_KERNEL_ARGUMENTS=device needs a GPU whose memory the host can write (a large "
          "BAR)");
    if (!watches_events_.exchange(true)) Health::watch_system_events(*driver_);
    return open_device(*driver_, agents_, device, access_, options, policy_);
  }

 private:
  Result<> check_number(std::size_t device) const {
    if (device < agents_.size()) return {};
    return fail("there is no AMD GPU {}: the driver shows {}", device, agents_.size());
  }

  const v2::GpuPolicy policy_;
  std::unique_ptr<Driver> driver_;
  std::vector<GpuAgent> agents_;
  MemoryAccess access_;
  std::atomic<bool> watches_events_ = false;
};

}  // namespace

std::unique_ptr<v2::Plugin> create_plugin(v2::GpuPolicy policy) {
  return std::make_unique<AmdPlugin>(policy);
}

}  // namespace baton::amdgpu
