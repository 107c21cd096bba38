// The unit of device work: uploads and fills, then at most one launch, then downloads.
//
// Each phase starts after the one before it has finished and sees its writes. The copies and fills
// of a phase have disjoint destinations, are never empty, and may run in any order.
#pragma once

#include <chrono>
#include <compare>
#include <optional>

#include "baton/batch.h"

namespace baton::v2 {

class Device;
class Queue;

// Names a batch within its queue. Each batch gets a higher number than the one before it. The
// default ticket names no batch, and counts as completed.
struct Ticket {
  std::uint64_t number = 0;

  auto operator<=>(const Ticket&) const = default;
};

// Sets every byte of a range of device memory.
struct Fill {
  void* to = nullptr;
  std::size_t size = 0;
  std::byte value{};
};

// A batch that has been submitted to another queue of the same device. It may have completed, and
// that queue's user may be at work. The queue needs to live only during Queue::submit.
struct Predecessor {
  Queue* queue = nullptr;
  Ticket ticket;
};

// The lists need to live only during Queue::submit, the memory that they name until completion.
struct Batch {
  std::span<const Copy> uploads;
  std::span<const Fill> fills;
  const Launch* launch = nullptr;
  std::span<const Copy> downloads;
  Device* source_device = nullptr;  // This device, or one for which Device::reach succeeded.

  // The batch starts once these have completed, and sees their writes. The device does the waiting.
  std::span<const Predecessor> after;

  bool marks_uploads = false;  // Allows Queue::wait_for_uploads, at next to no cost.
  bool records_times = false;  // Allows Queue::times, at the cost of further driver calls.
};

// When the device worked on a phase, converted to the host's clock.
struct Interval {
  std::chrono::steady_clock::time_point start, end;
};

// A phase has no interval if it was empty, or if the device could not time it.
struct BatchTimes {
  std::optional<Interval> uploads;  // Fills included.
  std::optional<Interval> launch;
  std::optional<Interval> downloads;
};

}  // namespace baton::v2
