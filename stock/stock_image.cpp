#include "stock/stock_image.h"

namespace baton::rtl {
namespace {

Result<> unless_driver_gone(Result<> result) {
  if (!result && result.error().kind == ErrorKind::driver_gone) return {};
  return result;
}

}  // namespace

Result<const KernelPlan*> StockKernel::wait_for_plan() {
  const KernelPlan* known = plan.load(std::memory_order_acquire);
  if (known) return known;
  known = BATON_TRY(image.wait_for_plan(name));
  plan.store(known, std::memory_order_release);
  return known;
}

Result<std::unique_ptr<StockImage>> StockImage::load_and_wait(
    DeviceContext& context, const OffloadImage& code, std::span<const abi::OldEntry> entries,
    const Placement& placement) {
  std::vector<LoadedImage::IndirectFunction> indirect_functions;
  for (const abi::OldEntry& entry : entries)
    if (entry.flags & abi::entry_flag::indirect)
      indirect_functions.push_back({entry.address, entry.name});
  auto loaded = BATON_TRY(LoadedImage::load_and_wait(
      context, code, {placement.device_number, placement.device_count, indirect_functions}));
  std::unique_ptr<StockImage> image(new StockImage(std::move(loaded)));

  image->entries_.assign(entries.begin(), entries.end());
  for (abi::OldEntry& entry : image->entries_) {
    entry.address = BATON_TRY(image->resolve(entry, placement.has_unified_memory));
    image->addresses_.emplace(entry.name, entry.address);
  }
  image->table_ = {image->entries_.data(), image->entries_.data() + entries.size()};
  BATON_TRY(image->image_->module().wait_for_constructors());
  return image;
}

Result<void*> StockImage::resolve(const abi::OldEntry& entry, bool has_unified_memory) {
  if (entry.size == 0)
    return &kernels_.emplace_back(*this, entry.name,
                                  (entry.flags & abi::entry_flag::destructor) != 0);
  const Global global = BATON_TRY(image_->variable(entry.name, entry.size));
  // With unified memory every variable is a pointer to the host's.
  if (has_unified_memory && !(entry.flags & abi::entry_flag::indirect))
    BATON_TRY(image_->write_and_wait(global, entry.address, entry.size));
  return global.address;
}

Result<void*> StockImage::find(const std::string& name) const {
  const auto found = addresses_.find(name);
  if (found == addresses_.end()) return fail("{} is none of the image's offload entries", name);
  return found->second;
}

Result<const KernelPlan*> StockImage::wait_for_plan(const std::string& kernel) {
  const std::lock_guard lock(mutex_);
  return image_->wait_for_kernel(kernel);
}

Result<> StockImage::wait_for_destructor(const StockKernel& kernel) {
  const std::lock_guard lock(mutex_);
  return unless_driver_gone(image_->run_and_wait(kernel.name));
}

Result<> StockImage::wait_for_own_destructors() {
  const std::lock_guard lock(mutex_);
  return unless_driver_gone(image_->module().wait_for_destructors());
}

}  // namespace baton::rtl
