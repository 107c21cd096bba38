// A version 1 device as one of version 2.
#pragma once

#include "baton/v2/plugin.h"
#include "plugins/shared/aligned_allocations.h"

namespace baton::version1 {

class AdaptedDevice final : public v2::Device {
 public:
  AdaptedDevice(std::unique_ptr<baton::Device> device, bool runs_in_submit)
      : device_(std::move(device)), runs_in_submit_(runs_in_submit) {}

  baton::Device& original() const { return *device_; }
  bool runs_in_submit() const { return runs_in_submit_; }

  Routes routes() const override { return device_->routes(); }
  NativeHandles native_handles() override { return device_->native_handles(); }

  Result<void*> allocate(MemoryKind kind, std::size_t size, std::size_t alignment) override {
    return aligned_.allocate(size, alignment,
                             [&](std::size_t bytes) { return device_->allocate(kind, bytes); });
  }

  void release(MemoryKind kind, void* address, std::size_t size) override {
    const auto whole = aligned_.remove(address, size);
    device_->release(kind, whole.address, whole.size);
  }

  Result<void*> lock(void* host, std::size_t size) override { return device_->lock(host, size); }
  void unlock(void* host) override { device_->unlock(host); }

  void* find_pinned(const void* host, std::size_t size) override {
    return device_->find_pinned(host, size);
  }

  Result<bool> reach(v2::Device& owner, const void* address) override {
    return device_->reach(static_cast<AdaptedDevice&>(owner).original(), address);
  }

  Result<std::unique_ptr<Module>> load(Image image) override { return device_->load(image); }
  Result<std::unique_ptr<v2::Queue>> create_queue(QueueUse use) override;

 private:
  const std::unique_ptr<baton::Device> device_;
  const bool runs_in_submit_;
  AlignedAllocations aligned_{allocation_alignment};
};

}  // namespace baton::version1
