// The unit of device work: uploads, then at most one launch, then downloads.
//
// Each phase starts after the one before it has finished and sees its writes. Copies within a
// phase have disjoint destinations, are never empty, and may run in any order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace baton {

class Device;
class Kernel;

// How a copy travels. A batch may mix routes, and uses only those that its device offers.
enum class Route : std::uint8_t {
  engine,    // A copy engine. The host side is the device's view of pinned or locked memory.
  kernel,    // The plugin's copy kernel, in the launch's own queue. The host side is as above.
  pageable,  // The driver gets ordinary host memory, and may block on it.
  device,    // Uploads only: the source is memory of Batch::source_device.
};

struct Copy {
  void* to = nullptr;
  const void* from = nullptr;
  std::size_t size = 0;
  Route route = Route::engine;
};

struct Launch {
  const Kernel* kernel = nullptr;
  std::span<const std::uint64_t> arguments;  // One value per parameter, in its low bytes.
  std::array<std::uint32_t, 3> groups = {1, 1, 1};
  std::array<std::uint32_t, 3> group_size = {1, 1, 1};
  std::uint32_t dynamic_shared_bytes = 0;
};

// The lists need to live only during Queue::submit, the memory that they name until completion.
struct Batch {
  std::span<const Copy> uploads;
  const Launch* launch = nullptr;
  std::span<const Copy> downloads;
  Device* source_device = nullptr;  // This device, or one for which Device::reach succeeded.
};

}  // namespace baton
