// Decides which devices the program sees, from LIBOMPTARGET_PLUGIN and the program's images.
#pragma once

#include <map>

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

// With a plugin list: the usable devices of each plugin in turn, and an error if there are none.
// Without: the GPUs that fit an image, else the host devices, else nothing. A driver is started
// only if the list names it or an image is of its kind. `loaded` keeps the plugins from call to
// call.
Result<DeviceSelection> select_devices(const std::string& plugin_list,
                                       const Registry::Snapshot& program,
                                       std::map<std::string, std::unique_ptr<Backend>>& loaded);

}  // namespace baton
