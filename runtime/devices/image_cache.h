// The registered libraries' images on one device. Any thread may call.
//
// An image is loaded once, on first use, however many threads race for it. One with variables,
// indirect functions or constructors is in use from the device's first construct, since any map may
// name them; any other, from its first region.
#pragma once

#include "common/backend/backend.h"
#include "runtime/observe/observer.h"
#include "runtime/program/registry.h"

namespace baton {

// A target region's kernel on one device. Valid while its library is loaded.
struct Region {
  const KernelPlan* plan = nullptr;
  bool is_from_clang_17_or_older = false;
};

class ImageCache {
 public:
  struct Home {
    Backend& backend;
    std::size_t index;  // Among the backend's devices.
    DeviceContext& context;
    const observe::ObservedDevice& device;
  };

  explicit ImageCache(const Home& home) : home_(home) {}

  // Unloads the libraries that have gone, and loads those that cannot wait for their first region.
  Result<> wait_until_current(const Registry::Snapshot& snapshot);

  Result<Region> wait_for_region(const void* key);

  // A region that was found stays valid for its key while this stays the same.
  std::uint64_t epoch() const { return epoch_.load(std::memory_order_acquire); }

  // For process exit. The images stay loaded.
  void wait_for_destructors();

  // For holding the cache still across fork.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Resident {
    std::shared_ptr<const Library> library;
    std::unique_ptr<LoadedImage> image;
    std::vector<const void*> mapped_symbols;
    bool is_constructed = false;
  };

  struct Site {
    Resident* resident;
    const char* kernel_name;
  };

  void follow(const Registry::Snapshot& snapshot);
  // After a failure, nothing of the image is left.
  Result<> load(Resident& resident, const OffloadImage& image);
  Result<> construct(Resident& resident);
  Result<> map_symbols(Resident& resident);
  void run_destructors(Resident& resident);
  void unload(Resident& resident);

  const Home home_;
  std::mutex mutex_;
  std::atomic<std::uint64_t> epoch_ = Registry::no_epoch;
  std::list<Resident> residents_;
  std::unordered_map<const void*, Site> sites_;
};

}  // namespace baton
