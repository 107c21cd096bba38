// A plugin under the name that the user knows it by, with the state that its devices share.
#pragma once

#include "common/engine/device_context.h"
#include "common/image/offload_image.h"

namespace baton {

class Backend {
 public:
  Backend(std::string name, std::unique_ptr<v2::Plugin> plugin)
      : name_(std::move(name)), plugin_(std::move(plugin)) {}

  const std::string& name() const { return name_; }
  bool is_host() const { return name_ == "host"; }

  // Whether the image is of this plugin's kind. Makes no driver call.
  bool recognizes(const OffloadImage& image) const;

  // Starts the driver the first time. Not for concurrent use, unlike the methods below.
  const Result<std::vector<DeviceInfo>>& discover();

  v2::DeviceProperties properties(std::size_t device) const { return plugin_->properties(device); }

  // The first of a library's images that runs on the device, or else the bitcode that suits it
  // best. Compiles nothing. The error lists what the library has.
  Result<OffloadImage> select_image(std::size_t device, std::span<const OffloadImage> images) const;

  Result<std::unique_ptr<DeviceContext>> open(std::size_t device, const Settings& settings);

 private:
  const std::string name_;
  const std::unique_ptr<v2::Plugin> plugin_;
  std::optional<Result<std::vector<DeviceInfo>>> devices_;
  PinTable pins_;
};

// The error for a value of LIBOMPTARGET_PLUGIN that leaves the program without a device.
Failure no_usable_device(std::string_view list, std::string_view reason);

// The plugins that a value of LIBOMPTARGET_PLUGIN names, in its order and each once, with x86_64
// spelled host. An empty value gives the built-in ones, GPUs first.
Result<std::vector<std::string>> parse_plugin_list(std::string_view list);

// Takes a name from that list. Makes no driver call.
Result<std::unique_ptr<Backend>> load_backend(const std::string& name, GpuPolicy policy = {});

}  // namespace baton
