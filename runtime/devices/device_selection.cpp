#include "runtime/devices/device_selection.h"

#include <algorithm>

#include "runtime/devices/target_device.h"

namespace baton {
namespace {

// A program that has no image yet may still allocate, or load a library later.
Result<std::vector<ChosenDevice>> usable_devices(Backend& backend,
                                                 std::span<const OffloadImage> images,
                                                 bool requires_unified_memory) {
  const auto& discovered = backend.discover();
  if (!discovered) return Failure(discovered.error());
  const auto check = [&](std::size_t index) -> Result<> {
    if (!images.empty()) BATON_TRY(backend.select_image(index, images));
    return requires_unified_memory
               ? check_unified_memory((*discovered)[index], backend.properties(index))
               : Result<>();
  };

  std::vector<ChosenDevice> devices;
  Error obstacle{"it has no device"};
  for (std::size_t index = 0; index < discovered->size(); ++index) {
    if (const auto checked = check(index)) {
      devices.push_back({&backend, index, &(*discovered)[index]});
    } else {
      obstacle = checked.error();
    }
  }
  if (devices.empty()) return Failure(obstacle);
  return devices;
}

}  // namespace

Result<DeviceSelection> select_devices(const std::string& plugin_list,
                                       const Registry::Snapshot& program,
                                       std::map<std::string, std::unique_ptr<Backend>>& loaded) {
  BATON_TRY(program.check());
  const auto names = parse_plugin_list(plugin_list);
  if (!names) return no_usable_device(plugin_list, names.error().message);

  const bool is_automatic = plugin_list.empty();
  std::vector<OffloadImage> images;
  for (const auto& library : program.libraries)
    images.insert(images.end(), library->images.begin(), library->images.end());
  DeviceSelection selection;
  for (const std::string& name : *names) {
    auto made = loaded[name] ? std::move(loaded[name]) : load_backend(name, settings().policy);
    if (!made) return no_usable_device(plugin_list, made.error().message);
    Backend& backend = *(loaded[name] = *std::move(made));
    if (is_automatic && backend.is_host() && !selection.devices.empty()) break;
    const auto is_its_kind = [&](const OffloadImage& image) { return backend.recognizes(image); };
    if (is_automatic && !backend.is_host() && !images.empty() &&
        std::ranges::none_of(images, is_its_kind))
      continue;

    const auto devices = usable_devices(backend, images, program.requires_unified_memory);
    if (devices) {
      selection.devices.insert(selection.devices.end(), devices->begin(), devices->end());
    } else if (!is_automatic || !images.empty()) {
      selection.passed_over += fmt::format("{}{}: {}", selection.passed_over.empty() ? "" : "; ",
                                           name, devices.error().message);
    }
  }
  if (!is_automatic && selection.devices.empty())
    return no_usable_device(plugin_list, selection.passed_over);
  return selection;
}

}  // namespace baton
