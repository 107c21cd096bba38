#include "common/engine/host_access.h"

#include <algorithm>

namespace baton {

void HostAccess::choose(std::span<Transfer> uploads, std::span<Transfer> downloads,
                        Company company) {
  const Thresholds& thresholds = context_.settings().thresholds;
  const std::size_t smallest =
      company.is_chained ? 0
                         : std::min(thresholds.pinned_probe_bytes, thresholds.direct_copy_bytes);
  bool overflows_staging = false;
  candidates_.clear();
  for (const auto phase : {uploads, downloads}) {
    std::size_t bytes_to_stage = 0;
    for (Transfer& transfer : phase) {
      transfer.access = Transfer::Access::staged;
      if (transfer.size >= smallest) candidates_.push_back(&transfer);
      if (transfer.size < thresholds.direct_copy_bytes) bytes_to_stage += transfer.size;
    }
    overflows_staging |= bytes_to_stage > thresholds.staging_bytes;
  }

  // Where medium transfers would overflow staging, locking them too keeps the batch to one wait.
  const bool driver_stages = context_.routes().pageable;
  const bool lock_all = overflows_staging && !driver_stages;
  const bool must_stage = driver_stages && company.blocking == Blocking::forbidden;
  std::ranges::sort(candidates_, {}, &Transfer::host);
  for (auto first = candidates_.begin(); first != candidates_.end();) {
    std::byte* const begin = (*first)->host;
    std::byte* end = begin + (*first)->size;
    auto last = first + 1;
    for (; last != candidates_.end() && (*last)->host < end; ++last)
      end = std::max(end, (*last)->host + (*last)->size);
    const std::size_t size = end - begin;
    choose_for_range({first, last}, begin, size,
                     !must_stage && (lock_all || size >= thresholds.direct_copy_bytes));
    first = last;
  }
}

void HostAccess::choose_for_range(std::span<Transfer* const> transfers, std::byte* begin,
                                  std::size_t size, bool avoid_staging) {
  const bool driver_stages = context_.routes().pageable;
  const auto if_pageable =
      avoid_staging && !driver_stages ? PinTable::IfPageable::lock : PinTable::IfPageable::give_up;
  const PinTable::Pin pin = context_.pins().acquire(context_.device(), begin, size, if_pageable);
  if (pin.lock) locks_.push_back(pin.lock);
  for (Transfer* transfer : transfers) {
    if (pin.view) {
      transfer->access = Transfer::Access::pinned;
      transfer->pinned_view = pin.view + (transfer->host - begin);
    } else if (avoid_staging && driver_stages && !pin.partly_locked) {
      transfer->access = Transfer::Access::pageable;
    }
  }
}

void HostAccess::release() {
  for (const std::byte* lock : locks_) context_.pins().release(lock);
  locks_.clear();
}

}  // namespace baton
