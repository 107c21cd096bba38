#include "plugins/cuda/device.h"

#include <algorithm>

#include "plugins/cuda/module.h"
#include "plugins/cuda/preferred_node.h"
#include "plugins/cuda/queue.h"

namespace baton::cuda {

Result<std::unique_ptr<v2::Device>> CudaDevice::open(const Driver& driver, const Gpu& gpu,
                                                     const DeviceOptions& options,
                                                     v2::GpuPolicy policy, OwnLocks& locks) {
  auto device = std::make_unique<CudaDevice>(driver, gpu, options, policy, locks);
  BATON_TRY(device->context_.retain());
  BATON_TRY(device->set_limit(api::limit_stack, "stack", options.stack_bytes));
  BATON_TRY(device->set_limit(api::limit_heap, "heap", options.heap_bytes));
  return device;
}

Result<> CudaDevice::set_limit(int limit, std::string_view what,
                               std::optional<std::uint64_t> bytes) {
  if (!bytes) return {};
  BATON_TRY(context_.enter());
  const auto& entry = context_.driver().set_limit;
  return context_.check(entry(limit, *bytes),
                        fmt::format("{} for a {} of {} bytes", entry.name, what, *bytes));
}

NativeHandles CudaDevice::native_handles() {
  return {reinterpret_cast<void*>(static_cast<std::intptr_t>(gpu_.handle)), context_.handle()};
}

Result<void*> CudaDevice::allocate(MemoryKind kind, std::size_t size, std::size_t alignment) {
  return aligned_.allocate(size, alignment,
                           [&](std::size_t bytes) { return allocate_from_driver(kind, bytes); });
}

Result<void*> CudaDevice::allocate_from_driver(MemoryKind kind, std::size_t size) {
  BATON_TRY(context_.enter());
  const Driver& driver = context_.driver();
  if (kind == MemoryKind::pinned) {
    const PreferredNode near_gpu(gpu_.numa_node);
    void* host = nullptr;
    BATON_TRY(context_.call(driver.allocate_host, &host, size,
                            api::host_alloc_portable | api::host_alloc_mapped));
    return host;
  }
  DeviceAddress address = 0;
  BATON_TRY(kind == MemoryKind::shared
                ? context_.call(driver.allocate_managed, &address, size, api::attach_global)
                : context_.call(driver.allocate_device, &address, size));
  return reinterpret_cast<void*>(address);
}

void CudaDevice::release(MemoryKind kind, void* aligned, std::size_t size) {
  void* address = aligned_.remove(aligned, size).address;
  if (kind == MemoryKind::pinned)
    context_.release(context_.driver().free_host, address);
  else
    context_.release(context_.driver().free_device, device_address(address));
}

// CUDA's copies name pinned memory by its host address, so that is the device's view here.
Result<void*> CudaDevice::lock(void* host, std::size_t size) {
  BATON_TRY(context_.enter());
  if (!locks_.add(host, size))
    return fail("{} is locked for another device, with another size", host);
  Result<> locked = context_.call(context_.driver().register_host, host, size,
                                  api::host_register_portable | api::host_register_mapped);
  if (locked) return host;
  locks_.remove(host);
  return Failure(std::move(locked.error()));
}

void CudaDevice::unlock(void* host) {
  context_.release(context_.driver().unregister_host, host);
  locks_.remove(host);
}

// One call, without entering the context: these attributes do not depend on it, and a refusal
// would only mean that the range is staged.
void* CudaDevice::find_pinned(const void* host, std::size_t size) {
  return locks_.find_foreign([&]() -> OwnLocks::Pinned {
    unsigned memory_type = 0;
    unsigned is_managed = 0;
    DeviceAddress start = 0;
    std::size_t length = 0;
    std::array attributes = {api::pointer_memory_type, api::pointer_is_managed,
                             api::pointer_range_start, api::pointer_range_size};
    std::array<void*, attributes.size()> values = {&memory_type, &is_managed, &start, &length};
    const DeviceAddress address = device_address(host);
    if (context_.driver().get_pointer_attributes(attributes.size(), attributes.data(),
                                                 values.data(), address) != api::success)
      return {};
    if (memory_type != api::memory_type_host && !is_managed) return {};
    if (address < start || size > length || address - start > length - size) return {};
    return {const_cast<void*>(host), start, length};
  });
}

v2::KernelResources CudaDevice::resources(const Kernel& kernel) {
  if (!context_.enter()) return {};
  const auto ask = [&](int attribute) -> std::optional<std::uint32_t> {
    int value = 0;
    if (!context_.call(context_.driver().get_function_attribute, &value, attribute,
                       static_cast<const CudaKernel&>(kernel).handle))
      return std::nullopt;
    return value;
  };
  return {.registers = ask(api::function_registers),
          .scratch_bytes = ask(api::function_local_bytes),
          .shared_bytes = ask(api::function_static_shared)};
}

// cuMemcpyPeerAsync works between any two GPUs. Without peer access it goes through host memory.
Result<bool> CudaDevice::reach(v2::Device& owner, const void* /*address*/) {
  if (&owner == this) return true;
  {
    const std::lock_guard guard(peers_mutex_);
    if (std::ranges::count(known_peers_, &owner) != 0) return true;
  }
  BATON_TRY(enable_peer_if_possible(static_cast<CudaDevice&>(owner).context_));
  const std::lock_guard guard(peers_mutex_);
  known_peers_.push_back(&owner);
  return true;
}

Result<> CudaDevice::enable_peer_if_possible(const Context& peer) {
  BATON_TRY(context_.enter());
  const Driver& driver = context_.driver();
  int has_path = 0;
  BATON_TRY(context_.call(driver.can_access_peer, &has_path, gpu_.handle, peer.device()));
  if (!has_path) return {};
  const Status status = driver.enable_peer(peer.handle(), 0);
  if (status == api::error_too_many_peers || status == api::error_peer_unsupported ||
      status == api::error_peer_already_enabled)
    return {};
  return context_.check(status, driver.enable_peer.name);
}

Result<std::unique_ptr<Module>> CudaDevice::load(Image image) {
  ImageContents contents = BATON_TRY(inspect_image(image));
  BATON_TRY(check_targets(contents, gpu_.sm));
  BATON_TRY(contents.host_services.check());
  return CudaModule::load(context_, gpu_.warp_size, image, std::move(contents));
}

// Waiting for a stream covers whatever others have put there, so both uses get the same queue.
Result<std::unique_ptr<v2::Queue>> CudaDevice::create_queue(QueueUse /*use*/) {
  return CudaQueue::create(context_);
}

}  // namespace baton::cuda
