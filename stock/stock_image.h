// An image that stock has loaded on one device. Any thread may call. It is never unloaded: stock
// keeps its variables mapped after it has unregistered the library.
#pragma once

#include <deque>

#include "common/image/loaded_image.h"
#include "stock/recorder.h"

namespace baton::rtl {

// What stock holds as a kernel's device address.
struct StockKernel {
  StockImage& image;
  const std::string name;
  const bool is_destructor;
  std::atomic<const KernelPlan*> plan = nullptr;

  // Resolved on first use: stock names every kernel at once, and most programs launch few of them.
  Result<const KernelPlan*> wait_for_plan();
};

class StockImage {
 public:
  struct Placement {
    std::uint32_t device_number;
    std::uint32_t device_count;
    bool has_unified_memory;
  };

  // Also runs those constructors that stock does not launch itself.
  static Result<std::unique_ptr<StockImage>> load_and_wait(DeviceContext& context,
                                                           const OffloadImage& code,
                                                           std::span<const abi::OldEntry> entries,
                                                           const Placement& placement);

  // The host's entries, with device addresses.
  const EntryTable& table() const { return table_; }
  Result<void*> find(const std::string& name) const;

  Result<const KernelPlan*> wait_for_plan(const std::string& kernel);

  // Neither fails if the driver has already shut down.
  Result<> wait_for_destructor(const StockKernel& kernel);
  Result<> wait_for_own_destructors();

  // Guarded by the plans' shared_reduction_scratch.
  Mark latest_scratch_user;

 private:
  explicit StockImage(std::unique_ptr<LoadedImage> image) : image_(std::move(image)) {}

  Result<void*> resolve(const abi::OldEntry& entry, bool has_unified_memory);

  std::mutex mutex_;
  const std::unique_ptr<LoadedImage> image_;
  std::deque<StockKernel> kernels_;
  std::vector<abi::OldEntry> entries_;
  std::unordered_map<std::string, void*> addresses_;
  EntryTable table_{};
};

}  // namespace baton::rtl
