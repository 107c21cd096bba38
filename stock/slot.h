// One of the three plugin names that stock opens, and the Baton plugin that answers under it.
// Any thread may call, except that stock registers libraries one at a time. Never destroyed.
#pragma once

#include "common/backend/backend.h"
#include "stock/stock_device.h"

namespace baton::rtl {

class Slot {
 public:
  // `name` is amdgpu, cuda or x86_64. Starts the slot's driver, unless LIBOMPTARGET_PLUGIN leaves
  // it out. A value that gives no device at all ends the program.
  static Slot& named(std::string_view name);

  std::int32_t device_count() const { return static_cast<std::int32_t>(devices_.size()); }
  const std::string& plugin_name() const { return backend_->name(); }
  const DeviceInfo& info(std::int32_t index) const { return infos_[index]; }
  v2::DeviceProperties properties(std::int32_t index) const { return backend_->properties(index); }

  // Between the program's device numbers and indices in this slot.
  std::int32_t number_of(std::int32_t index) const { return first_number_.value_or(0) + index; }
  std::int32_t index_of(std::int32_t number) const { return number - first_number_.value_or(0); }
  void set_first_number(std::int32_t number) { first_number_ = number; }

  void set_requirements(std::uint64_t requirements) { requirements_ = requirements; }

  // Whether the image runs on any of the devices.
  bool accept(const abi::DeviceImage& image);

  // Says, once, why none of a library's images will run here, where that may come as a surprise.
  void explain_misfit(const abi::BinaryDescriptor& library);

  // Opens the device on first use.
  Result<StockDevice*> device(std::int32_t index);

  Result<StockImage*> load_and_wait(std::int32_t index, const abi::DeviceImage& image);

  // Looks on all of the slot's devices: libomp frees on whichever is the default by then.
  Result<> release(std::int32_t index, const void* address);

  // True in a forked child, whose GPU driver is the parent's.
  bool has_lost_driver() const;

 private:
  static std::array<Slot, 3>& all();
  static Result<> start_chosen(const std::string& list);
  static void run_device_destructors();

  Result<> start(const std::string& plugin);
  Result<> check_images(std::span<const OffloadImage> images) const;
  Result<StockDevice*> open(std::int32_t index);

  std::unique_ptr<Backend> backend_;
  std::span<const DeviceInfo> infos_;
  std::vector<std::atomic<StockDevice*>> devices_;
  std::mutex opening_;
  std::optional<std::int32_t> first_number_;
  std::atomic<std::uint64_t> requirements_ = 0;
  bool has_explained_ = false;
};

}  // namespace baton::rtl
