// Decides which devices the program sees, from LIBOMPTARGET_PLUGIN and the program's images.
#pragma once

#include "common/backend/backend.h"
#include "runtime/program/registry.h"

namespace baton {

struct ChosenDevice {
  Backend* backend;
  std::size_t index;  // Among the backend's devices.
  const DeviceInfo* info;
};

struct DeviceSelection {
  std::vector<ChosenDevice> devices;
  std::string passed_over;  // Why plugins that were tried have no usable device.
};

class DeviceSelector {
 public:
  // With a plugin list: the usable devices of each plugin in turn, and an error if there are none.
  // Without: the GPUs that fit an image, else the host devices, else nothing.
  // A driver is started only if the list names it or an image is of its kind.
  Result<DeviceSelection> select(const std::string& plugin_list, const Registry::Snapshot& program);

 private:
  Result<Backend*> backend_named(const std::string& name);

  std::vector<std::unique_ptr<Backend>> backends_;
};

}  // namespace baton
