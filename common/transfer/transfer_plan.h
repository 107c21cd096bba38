// Turns the transfers of one phase into a batch's copies. Pure: it moves and allocates nothing.
#pragma once

#include <algorithm>
#include <span>

#include "baton/batch.h"
#include "common/base/reused_list.h"

namespace baton {

enum class Direction : std::uint8_t { upload, download };

// A transfer names both its ends alike, whichever of them is only read.
inline std::byte* byte_address(const void* address) {
  return static_cast<std::byte*>(const_cast<void*>(address));
}

// Bytes to move between the program's memory and the device's. Never empty.
struct Transfer {
  std::byte* device = nullptr;
  std::byte* host = nullptr;
  std::size_t size = 0;

  // One copy may cover the previous transfer too: it lies below this one in the same allocation,
  // and the bytes between them may be read (downloads) or overwritten (uploads).
  bool joins_previous = false;

  // Set by the job: how the device reaches the host bytes.
  enum class Access : std::uint8_t { staged, pinned, pageable } access = Access::staged;
  std::byte* pinned_view = nullptr;
};

struct HostRange {
  const std::byte* begin;
  std::size_t size;
};

// The ranges are disjoint and in address order.
inline bool lies_in(std::span<const HostRange> ranges, const std::byte* address) {
  const auto above = std::ranges::upper_bound(ranges, address, {}, &HostRange::begin);
  return above != ranges.begin() && address < above[-1].begin + above[-1].size;
}

struct PlanPolicy {
  std::span<std::byte> staging;
  std::size_t kernel_copy_bytes = 0;  // Copies up to this size take Route::kernel.
};

// How far a phase has been planned.
struct PlanCursor {
  std::size_t transfer = 0;
  std::size_t offset = 0;
};

struct PhasePlan {
  // What the host copies into staging before an upload, or out of it after a download.
  struct Staged {
    std::byte* host;
    std::byte* staging;
    std::size_t size;
  };

  ReusedList<Copy> copies;
  ReusedList<Staged> staged;

  void clear() {
    copies.clear();
    staged.clear();
  }
};

// Enough staging to plan these transfers at once.
std::size_t staging_needed(std::span<const Transfer> transfers);

// Plans from the cursor until the transfers end or staging is full, and advances the cursor.
// Staging must hold 32 bytes or more if any transfer needs it.
void plan_phase(Direction direction, std::span<const Transfer> transfers, const PlanPolicy& policy,
                PlanCursor& cursor, PhasePlan& plan);

}  // namespace baton
