#include "plugins/amdgpu/amd_device.h"

#include "plugins/amdgpu/batch_queue.h"
#include "plugins/shared/aligned_allocations.h"

namespace baton::amdgpu {
namespace {

// Pools hand out whole pages.
constexpr std::size_t pool_alignment = 4096;

class AmdModule final : public Module {
 public:
  AmdModule(v2::Device& device, std::unique_ptr<Executable> executable)
      : device_(device), executable_(std::move(executable)) {}

  Result<const Kernel*> find_kernel(const std::string& name) override {
    return BATON_TRY(executable_->find_kernel(name));
  }

  Result<std::optional<Global>> find_global(const std::string& name) override {
    return executable_->find_global(name);
  }

  Result<> wait_for_constructors() override { return wait_for_kernel("amdgcn.device.init"); }
  Result<> wait_for_destructors() override { return wait_for_kernel("amdgcn.device.fini"); }

 private:
  // Runs it on one thread, if the image has it.
  Result<> wait_for_kernel(const std::string& name) {
    const Launch launch{.kernel = BATON_TRY(find_kernel(name))};
    if (!launch.kernel) return {};
    const auto queue = BATON_TRY(device_.create_queue(QueueUse::batches));
    return queue->submit_and_wait({.launch = &launch});
  }

  v2::Device& device_;
  std::unique_ptr<Executable> executable_;
};

class AmdDevice final : public v2::Device {
 public:
  AmdDevice(const Driver& driver, std::span<const GpuAgent> agents, std::size_t index,
            MemoryAccess& access, const DeviceOptions& options, v2::GpuPolicy policy)
      : gpu_(driver, agents[index], options, policy),
        agents_(agents),
        access_(access),
        copy_kernel_(options.copy_kernels ? CopyKernel::load(gpu_) : nullptr),
        hardware_queues_(gpu_) {}

  Routes routes() const override { return {.kernel = copy_kernel_ != nullptr}; }

  NativeHandles native_handles() override {
    return {.device = reinterpret_cast<void*>(gpu_.agent.handle.handle)};
  }

  Result<void*> allocate(MemoryKind kind, std::size_t size, std::size_t alignment) override {
    BATON_TRY(gpu_.check_usable());
    const GpuAgent& agent = gpu_.agent;
    const auto host_pool = agent.nearest_host.pinned_pool;
    const auto pool = kind == MemoryKind::device ? agent.pool : host_pool;

    // A program may hand any allocation to a kernel on another GPU.
    std::vector<hsa_agent_t> users{agent.handle};
    for (const auto& other : agents_)
      if (&other != &agent && can_access(gpu_.driver, other.handle, pool))
        users.push_back(other.handle);
    if (users.size() == 1 && pool.handle != host_pool.handle) users.clear();  // It is the owner.
    return aligned_.allocate(size, alignment, [&](std::size_t bytes) {
      return allocate_from_pool(gpu_.driver, pool, bytes, users);
    });
  }

  void release(MemoryKind /*kind*/, void* address, std::size_t size) override {
    const PoolMemory freed_here(gpu_, aligned_.remove(address, size).address);
  }

  Result<void*> lock(void* host, std::size_t size) override {
    BATON_TRY(gpu_.check_usable());
    return access_.lock(gpu_, host, size);
  }

  void unlock(void* host) override { access_.unlock(gpu_, host); }

  void* find_pinned(const void* host, std::size_t size) override {
    return gpu_.is_usable() ? access_.find_pinned(gpu_, host, size) : nullptr;
  }

  Result<bool> reach(v2::Device& owner, const void* address) override {
    BATON_TRY(gpu_.check_usable());
    if (&owner == this) return true;
    if (!can_access(gpu_.driver, gpu_.agent.handle, static_cast<AmdDevice&>(owner).gpu_.agent.pool))
      return false;
    return access_.grant(gpu_, address);
  }

  Result<std::unique_ptr<Module>> load(Image image) override {
    return std::make_unique<AmdModule>(*this, BATON_TRY(Executable::load(gpu_, image)));
  }

  Result<std::unique_ptr<v2::Queue>> create_queue(QueueUse use) override {
    return BatchQueue::create(gpu_, hardware_queues_, copy_kernel_.get(), use);
  }

  v2::KernelResources resources(const Kernel& kernel) override {
    return static_cast<const LoadedKernel&>(kernel).resources();
  }

 private:
  Gpu gpu_;
  std::span<const GpuAgent> agents_;
  MemoryAccess& access_;
  std::unique_ptr<CopyKernel> copy_kernel_;
  HardwareQueuePool hardware_queues_;
  AlignedAllocations aligned_{pool_alignment};
};

}  // namespace

std::unique_ptr<v2::Device> open_device(const Driver& driver, std::span<const GpuAgent> agents,
                                        std::size_t index, MemoryAccess& access,
                                        const DeviceOptions& options, v2::GpuPolicy policy) {
  return std::make_unique<AmdDevice>(driver, agents, index, access, options, policy);
}

}  // namespace baton::amdgpu
