#include "stock/slot.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>

#include "common/backend/device_rules.h"
#include "common/base/once.h"
#include "common/base/report.h"

namespace baton::rtl {
namespace {

// The plugin that each slot has by default, in the order in which stock opens them.
constexpr std::array<std::string_view, 3> slot_plugins = {"host", "cuda", "amdgpu"};

bool is_forked_child = false;

std::size_t slot_position(std::string_view plugin) {
  return std::ranges::find(slot_plugins, plugin) - slot_plugins.begin();
}

// A built-in plugin has its own slot, and one given by path takes any that is left.
Result<std::array<std::string, 3>> assign_slots(std::string_view list) {
  std::vector<std::string> plugins = BATON_TRY(parse_plugin_list(list));
  std::array<std::string, 3> assigned;
  if (plugins.size() > assigned.size())
    return fail("LLVM's libomptarget has room for only {} plugins", assigned.size());
  for (std::string& plugin : plugins)
    if (const std::size_t position = slot_position(plugin); position < assigned.size())
      assigned[position] = std::exchange(plugin, {});
  for (const std::string& path : plugins)
    if (!path.empty()) *std::ranges::find_if(assigned, &std::string::empty) = path;
  return assigned;
}

Result<OffloadImage> code_of(const abi::DeviceImage& image) {
  return unwrap_image({image.begin, image.end});
}

std::span<const abi::OldEntry> entries_of(const abi::DeviceImage& image) {
  return {reinterpret_cast<const abi::OldEntry*>(image.entries_begin),
          reinterpret_cast<const abi::OldEntry*>(image.entries_end)};
}

}  // namespace

std::array<Slot, 3>& Slot::all() {
  return made_once([] {
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
    return new std::array<Slot, 3>;
  });
}

Slot& Slot::named(std::string_view name) {
  const std::size_t position = slot_position(name == "x86_64" ? "host" : name);
  Slot& slot = all().at(position);
  if (const std::string& list = settings().plugins; !list.empty()) {
    const Result<>& started =
        made_once([] { return new Result<>(start_chosen(settings().plugins)); });
    if (!started) report_fatal(no_usable_device(list, started.error().message).value().message);
  } else if (!slot.backend_) {
    // Stock opens every plugin, and most machines lack most drivers.
    static_cast<void>(slot.start(std::string(slot_plugins[position])));
  }
  return slot;
}

Result<> Slot::start_chosen(const std::string& list) {
  const auto plugins = BATON_TRY(assign_slots(list));
  std::string passed_over;
  for (std::size_t position = 0; position < plugins.size(); ++position) {
    const std::string& plugin = plugins[position];
    if (plugin.empty()) continue;
    if (const auto started = all()[position].start(plugin); !started)
      passed_over +=
          fmt::format("{}{}: {}", passed_over.empty() ? "" : "; ", plugin, started.error().message);
  }
  if (std::ranges::none_of(all(), &Slot::device_count)) return fail("{}", passed_over);
  if (!passed_over.empty()) report(fmt::format("going on without {}", passed_over));
  return {};
}

Result<> Slot::start(const std::string& plugin) {
  backend_ = BATON_TRY(load_backend(plugin, settings().policy));
  const auto& discovered = backend_->discover();
  if (!discovered) return Failure(discovered.error());
  infos_ = *discovered;
  devices_ = std::vector<std::atomic<StockDevice*>>(infos_.size());
  return {};
}

Result<> Slot::check_images(std::span<const OffloadImage> images) const {
  Error obstacle;
  for (std::size_t index = 0; index < infos_.size(); ++index) {
    const auto selected = backend_->select_image(index, images);
    if (selected) return {};
    obstacle = selected.error();
  }
  return Failure(obstacle);
}

bool Slot::accept(const abi::DeviceImage& image) {
  const auto code = code_of(image);
  if (!code || devices_.empty() || !backend_->recognizes(*code) || !check_images({&*code, 1}))
    return false;
  // Stock numbers a plugin's devices when it first accepts an image, and only 18 tells it.
  if (!first_number_) {
    std::int32_t numbered = 0;
    for (const Slot& slot : all()) numbered += slot.first_number_ ? slot.device_count() : 0;
    first_number_ = numbered;
  }
  return true;
}

void Slot::explain_misfit(const abi::BinaryDescriptor& library) {
  if (has_explained_ || devices_.empty()) return;
  std::vector<OffloadImage> images;
  for (const abi::DeviceImage& image : std::span(library.images, library.image_count))
    if (const auto code = code_of(image)) images.push_back(*code);
  const auto is_its_kind = [&](const OffloadImage& image) { return backend_->recognizes(image); };
  if (settings().plugins.empty() && std::ranges::none_of(images, is_its_kind)) return;
  if (const auto checked = check_images(images); !checked) {
    report(fmt::format("going on without {}: {}", plugin_name(), checked.error().message));
    has_explained_ = true;
  }
}

bool Slot::has_lost_driver() const {
  return is_forked_child && !infos_.empty() && !properties(0).runs_host_code;
}

Result<StockDevice*> Slot::device(std::int32_t index) {
  if (index < 0 || index >= device_count()) [[unlikely]]
    return fail("the plugin has {} devices, and none with index {}", device_count(), index);
  if (has_lost_driver()) [[unlikely]]
    return fail(
        "a forked child cannot use the GPU, because LLVM's libomptarget starts the driver before "
        "main; exec in the child, or use Baton's own libomptarget and fork before offloading");
  if (StockDevice* device = devices_[index].load(std::memory_order_acquire)) return device;
  return open(index);
}

Result<StockDevice*> Slot::open(std::int32_t index) {
  const std::lock_guard lock(opening_);
  if (StockDevice* device = devices_[index].load(std::memory_order_acquire)) return device;
  auto context = BATON_TRY(backend_->open(index, settings()));
  auto* device = new StockDevice(
      std::move(context),
      fmt::format("device {} ({}: {})", number_of(index), plugin_name(), info(index).architecture));
  devices_[index].store(device, std::memory_order_release);
  // Registered after the drivers' own handlers, so that it runs while they are still up.
  static std::once_flag registered;
  std::call_once(registered, [] { std::atexit(run_device_destructors); });
  return device;
}

void Slot::run_device_destructors() {
  for (const Slot& slot : all())
    for (StockDevice* device : slot.devices_)
      if (device && !slot.has_lost_driver()) device->wait_for_destructors();
}

Result<StockImage*> Slot::load_and_wait(std::int32_t index, const abi::DeviceImage& image) {
  StockDevice& target = *BATON_TRY(device(index));
  const bool has_unified_memory = requirements_ & abi::requirement::unified_shared_memory;
  if (has_unified_memory) BATON_TRY(check_unified_memory(info(index), properties(index)));
  const OffloadImage offered = BATON_TRY(code_of(image));
  const OffloadImage code = BATON_TRY(backend_->select_image(index, {&offered, 1}));
  return target.load_and_wait(code, entries_of(image),
                              {static_cast<std::uint32_t>(number_of(index)),
                               static_cast<std::uint32_t>(device_count()), has_unified_memory});
}

Result<> Slot::release(std::int32_t index, const void* address) {
  if (has_lost_driver() || BATON_TRY(device(index))->release(address)) return {};
  for (StockDevice* other : devices_)
    if (other && other->release(address)) return {};
  return fail("{} is no block that is in use", address);
}

}  // namespace baton::rtl
