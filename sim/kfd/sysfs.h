// The files under /sys from which ROCr learns the machine. They exist only in memory.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace baton::sim::kfd {

inline constexpr std::string_view kTopologyFolder = "/sys/devices/virtual/kfd/kfd/topology/";

// Both take a path below kTopologyFolder. A folder that does not exist has no entries.
std::optional<std::string> read_topology_file(const std::string& path);
std::vector<std::string> list_topology_folder(const std::string& path);

}  // namespace baton::sim::kfd
