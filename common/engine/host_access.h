// Decides how a device reaches the host side of a job's transfers, and holds the locks that this
// takes. One thread at a time.
#pragma once

#include "common/engine/device_context.h"
#include "common/transfer/transfer_plan.h"

namespace baton {

// Whether starting a job may wait for the device, as a driver does that is given pageable memory.
enum class Blocking : std::uint8_t { allowed, forbidden };

// How a job stands to other work.
struct Company {
  Blocking blocking = Blocking::allowed;

  // Kernels that are queued before or behind it may reach pinned memory. A copy through staging
  // would happen too early or too late for them.
  bool is_chained = false;

  bool follows_others = false;  // Its uploads too may have to wait for a kernel.
};

class HostAccess {
 public:
  explicit HostAccess(DeviceContext& context) : context_(context) {}
  ~HostAccess() { release(); }

  // Sets each transfer's access. A range that moves both ways is examined and locked once.
  void choose(std::span<Transfer> uploads, std::span<Transfer> downloads, Company company);

  // User memory is never kept locked past its batch: free and munmap are invisible to Baton.
  void release();

 private:
  void choose_for_range(std::span<Transfer* const> transfers, std::byte* begin, std::size_t size,
                        bool avoid_staging);

  DeviceContext& context_;
  std::vector<Transfer*> candidates_;
  std::vector<const std::byte*> locks_;
};

}  // namespace baton
