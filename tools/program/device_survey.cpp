#include "tools/program/device_survey.h"

#include <algorithm>

namespace baton::tools {

Result<std::vector<std::unique_ptr<Backend>>> load_backends(const std::string& plugin_list) {
  const auto names = parse_plugin_list(plugin_list);
  if (!names) return no_usable_device(plugin_list, names.error().message);
  std::vector<std::unique_ptr<Backend>> backends;
  for (const std::string& name : *names) backends.push_back(BATON_TRY(load_backend(name)));
  return backends;
}

Result<std::vector<std::size_t>> usable_devices(Backend& backend,
                                                std::span<const Carrier> program) {
  std::vector<OffloadImage> images;
  for (const Carrier& carrier : program)
    images.insert(images.end(), carrier.images.begin(), carrier.images.end());
  const auto is_its_kind = [&](const OffloadImage& image) { return backend.recognizes(image); };
  if (!images.empty() && std::ranges::none_of(images, is_its_kind))
    return fail("the program has no image of its kind");

  const std::size_t count = BATON_TRY(backend.discover()).size();
  std::vector<std::size_t> usable;
  Error obstacle{"it has no device"};
  for (std::size_t device = 0; device < count; ++device) {
    const auto image = images.empty() ? OffloadImage{} : backend.select_image(device, images);
    if (image) {
      usable.push_back(device);
    } else {
      obstacle = image.error();
    }
  }
  if (usable.empty()) return Failure(obstacle);
  return usable;
}

Result<Backend*> first_usable(std::span<const std::unique_ptr<Backend>> backends,
                              std::span<const Carrier> program) {
  std::string reasons;
  for (const auto& backend : backends) {
    const auto usable = usable_devices(*backend, program);
    if (usable) return backend.get();
    reasons += fmt::format("; {}: {}", backend->name(), usable.error().message);
  }
  return fail("no device can run the program{}", reasons);
}

}  // namespace baton::tools
