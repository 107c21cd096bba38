// A device in ordinary memory that runs a batch only when it is waited for, with its copies in
// reverse order, and fails the test if a batch breaks the contract of baton/batch.h.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <ranges>

#include "common/engine/device_context.h"

namespace baton::test {

class FakeDevice final : public v2::Device {
 public:
  Routes offered;
  bool refuses_locks = false;
  bool refuses_downloads = false;
  bool has_real_memory = true;  // Otherwise allocations are only addresses.
  std::size_t capacity = SIZE_MAX;
  // Runs first in allocate, release, lock, unlock and find_pinned, and gets that name.
  std::function<void(std::string_view)> in_driver = [](std::string_view /*call*/) {};

  std::size_t allocated_bytes = 0;
  std::size_t allocations = 0;
  std::size_t lock_calls = 0;
  std::size_t waits = 0;
  v2::Queue* last_queue = nullptr;
  std::vector<Copy> copies;
  std::map<const std::byte*, std::size_t> locked;
  std::map<const std::byte*, std::size_t> pinned;

  Routes routes() const override { return offered; }
  NativeHandles native_handles() override { return {}; }

  Result<void*> allocate(MemoryKind kind, std::size_t size, std::size_t alignment) override {
    in_driver("allocate");
    if (size > capacity - allocated_bytes) return fail(ErrorKind::out_of_resources, "it is full");
    const std::size_t rounded = (size + alignment - 1) / alignment * alignment;
    next_ += -next_ % alignment;
    void* address = has_real_memory
                        ? std::aligned_alloc(alignment, rounded)
                        : reinterpret_cast<void*>(std::exchange(next_, next_ + rounded));
    allocated_bytes += size;
    ++allocations;
    if (kind == MemoryKind::pinned) pinned[static_cast<std::byte*>(address)] = size;
    return address;
  }

  void release(MemoryKind /*kind*/, void* address, std::size_t size) override {
    in_driver("release");
    allocated_bytes -= size;
    pinned.erase(static_cast<std::byte*>(address));
    if (has_real_memory) std::free(address);
  }

  Result<void*> lock(void* host, std::size_t size) override {
    in_driver("lock");
    ++lock_calls;
    if (refuses_locks) return fail("it refuses");
    const auto* begin = static_cast<std::byte*>(host);
    for (const auto& [other, other_size] : locked)
      EXPECT_TRUE(begin + size <= other || other + other_size <= begin) << "locks overlap";
    locked[begin] = size;
    return host;
  }

  void unlock(void* host) override {
    in_driver("unlock");
    EXPECT_EQ(locked.erase(static_cast<std::byte*>(host)), 1);
  }

  void* find_pinned(const void* host, std::size_t size) override {
    in_driver("find_pinned");
    return covers(pinned, host, size) ? const_cast<void*>(host) : nullptr;
  }

  Result<bool> reach(v2::Device& /*owner*/, const void* /*address*/) override { return false; }
  Result<std::unique_ptr<Module>> load(Image /*image*/) override { return fail("it runs no code"); }

  Result<std::unique_ptr<v2::Queue>> create_queue(QueueUse /*use*/) override {
    auto queue = std::make_unique<LateQueue>(*this);
    last_queue = queue.get();
    return queue;
  }

 private:
  class LateQueue final : public v2::Queue {
   public:
    explicit LateQueue(FakeDevice& device) : device_(device) {}

    Result<v2::Ticket> submit(const v2::Batch& batch) override {
      if (device_.refuses_downloads && !batch.downloads.empty())
        return fail(ErrorKind::out_of_resources, "it has no more events");
      uploads_.assign(batch.uploads.begin(), batch.uploads.end());
      downloads_.assign(batch.downloads.begin(), batch.downloads.end());
      return v2::Ticket{++submitted_};
    }

    Result<bool> poll(v2::Ticket /*ticket*/) override { return false; }
    void* native_handle() override { return nullptr; }

    Result<> wait_for_uploads(v2::Ticket ticket) override { return wait(ticket); }
    v2::BatchTimes times(v2::Ticket /*ticket*/) override { return {}; }

    Result<> wait(v2::Ticket /*ticket*/) override {
      ++device_.waits;
      for (const Copy& copy : std::views::reverse(uploads_)) device_.run(copy, copy.from);
      for (const Copy& copy : std::views::reverse(downloads_)) device_.run(copy, copy.to);
      return {};
    }

   private:
    FakeDevice& device_;
    std::uint64_t submitted_ = 0;
    std::vector<Copy> uploads_, downloads_;
  };

  static bool covers(const std::map<const std::byte*, std::size_t>& ranges, const void* address,
                     std::size_t size) {
    const auto* begin = static_cast<const std::byte*>(address);
    const auto after = ranges.upper_bound(begin);
    return after != ranges.begin() &&
           begin + size <= std::prev(after)->first + std::prev(after)->second;
  }

  void run(const Copy& copy, const void* host_side) {
    EXPECT_GT(copy.size, 0);
    EXPECT_TRUE(copy.route != Route::kernel || offered.kernel);
    EXPECT_TRUE(copy.route == Route::pageable
                    ? offered.pageable
                    : covers(pinned, host_side, copy.size) || covers(locked, host_side, copy.size));
    std::memcpy(copy.to, copy.from, copy.size);
    copies.push_back(copy);
  }

  std::uintptr_t next_ = 1 << 20;
};

struct FakeContext {
  Settings settings;
  PinTable pins;
  FakeDevice* device = nullptr;
  std::unique_ptr<DeviceContext> context;

  DeviceContext& open(Routes routes) {
    auto owned = std::make_unique<FakeDevice>();
    device = owned.get();
    device->offered = routes;
    context = std::make_unique<DeviceContext>(std::move(owned), DeviceInfo{.memory_bytes = 1 << 30},
                                              v2::DeviceProperties{}, pins, settings);
    return *context;
  }
};

}  // namespace baton::test
