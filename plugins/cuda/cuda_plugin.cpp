#include "plugins/cuda/cuda_plugin.h"

#include <algorithm>

#include "plugins/cuda/device.h"
#include "plugins/cuda/image.h"
#include "plugins/shared/submissions.h"

namespace baton::cuda {
namespace {

// Device code reads %globaltimer, which counts nanoseconds.
constexpr std::uint64_t global_timer_hz = 1'000'000'000;

constexpr int first_version_with_numa_node = 12020;

class CudaPlugin final : public v2::Plugin {
 public:
  explicit CudaPlugin(v2::GpuPolicy policy) : policy_(policy) {}

  bool recognizes(Image image) const override { return looks_like_image(image); }

  Result<std::vector<DeviceInfo>> discover() override {
    BATON_TRY(driver_.start());
    int version = 0;
    int count = 0;
    BATON_TRY(driver_.call(driver_.get_version, &version));
    BATON_TRY(driver_.call(driver_.get_device_count, &count));
    if (count <= 0) return fail("the NVIDIA driver reports no device");
    std::vector<DeviceInfo> devices(count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      DeviceInfo& info = devices[ordinal];
      info.driver = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
      Gpu gpu;
      BATON_TRY(driver_.call(driver_.get_device, &gpu.handle, ordinal));
      BATON_TRY(read_identity(gpu, info));
      BATON_TRY(read_limits(gpu, info));
      if (version >= first_version_with_numa_node)
        BATON_TRY(driver_.call(driver_.get_device_attribute, &gpu.numa_node, api::device_numa_node,
                               gpu.handle));
      gpus_.push_back(gpu);
    }
    return devices;
  }

  // The default shape is LLVM's, since programs have been tuned against it.
  v2::DeviceProperties properties(std::size_t /*device*/) const override {
    return {.batches_in_flight = max_batches_in_flight,
            .default_group_size = 128,
            .default_groups = 3200};
  }

  Result<> check_image(std::size_t device, Image image) const override {
    return check_targets(BATON_TRY(inspect_image(image)), gpus_[device].sm);
  }

  Result<std::unique_ptr<v2::Device>> open(std::size_t device,
                                           const DeviceOptions& options) override {
    return CudaDevice::open(driver_, gpus_[device], options, policy_, locks_);
  }

 private:
  struct Query {
    int attribute;
    std::uint32_t* value;
  };

  Result<> read_attributes(const Gpu& gpu, std::initializer_list<Query> queries) const {
    for (const Query& query : queries) {
      int value = 0;
      BATON_TRY(driver_.call(driver_.get_device_attribute, &value, query.attribute, gpu.handle));
      *query.value = value;
    }
    return {};
  }

  // Spelled as nvidia-smi and CUDA_VISIBLE_DEVICES spell it.
  Result<std::string> read_uid(const Gpu& gpu) const {
    std::array<unsigned char, uuid_bytes> uuid{};
    BATON_TRY(driver_.call(driver_.get_device_uuid, reinterpret_cast<CUuuid_st*>(uuid.data()),
                           gpu.handle));
    std::string text = "GPU";
    for (std::size_t i = 0; i < uuid.size(); ++i) {
      const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
      text += fmt::format("{}{:02x}", starts_group ? "-" : "", uuid[i]);
    }
    return text;
  }

  Result<> read_identity(Gpu& gpu, DeviceInfo& info) const {
    std::array<char, 256> name{};
    BATON_TRY(driver_.call(driver_.get_device_name, name.data(), name.size() - 1, gpu.handle));
    std::uint32_t major = 0, minor = 0, domain = 0, bus = 0, slot = 0;
    BATON_TRY(read_attributes(gpu, {{api::device_major, &major},
                                    {api::device_minor, &minor},
                                    {api::device_pci_domain, &domain},
                                    {api::device_pci_bus, &bus},
                                    {api::device_pci_slot, &slot}}));
    gpu.sm = major * 10 + minor;
    info.vendor = Vendor::nvidia;
    info.name = name.data();
    info.architecture = fmt::format("sm_{}", gpu.sm);
    info.uid = BATON_TRY(read_uid(gpu));
    info.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.0", domain, bus, slot);
    return {};
  }

  Result<> read_limits(Gpu& gpu, DeviceInfo& info) const {
    std::size_t memory_bytes = 0;
    BATON_TRY(driver_.call(driver_.get_device_memory, &memory_bytes, gpu.handle));
    std::uint32_t resident_threads = 0, shared = 0, opt_in_shared = 0, pageable = 0, integrated = 0;
    BATON_TRY(read_attributes(gpu, {{api::device_multiprocessors, &info.compute_units},
                                    {api::device_warp_size, &info.wave_size},
                                    {api::device_max_block_threads, &info.max_group_size},
                                    {api::device_max_grid_x, &info.max_groups},
                                    {api::device_resident_threads, &resident_threads},
                                    {api::device_max_shared, &shared},
                                    {api::device_opt_in_shared, &opt_in_shared},
                                    {api::device_pageable_access, &pageable},
                                    {api::device_integrated, &integrated}}));
    if (info.wave_size == 0) return fail("the NVIDIA driver reports a warp size of 0");
    gpu.warp_size = info.wave_size;
    info.memory_bytes = memory_bytes;
    info.clock_hz = global_timer_hz;
    info.waves_per_compute_unit = resident_threads / info.wave_size;
    info.max_shared_bytes = std::max(shared, opt_in_shared);
    info.reaches_pageable_memory = pageable != 0;
    info.is_apu = integrated != 0;
    return {};
  }

  const v2::GpuPolicy policy_;
  Driver driver_;
  std::vector<Gpu> gpus_;
  OwnLocks locks_;  // A registration is the whole process's, so all devices share this.
};

}  // namespace

std::unique_ptr<v2::Plugin> create_plugin(v2::GpuPolicy policy) {
  return std::make_unique<CudaPlugin>(policy);
}

}  // namespace baton::cuda
