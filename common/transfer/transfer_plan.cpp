#include "common/transfer/transfer_plan.h"

#include <algorithm>

namespace baton {
namespace {

// Staged bytes keep their device address modulo this, so that both ends allow wide accesses.
constexpr std::size_t copy_width = 16;

bool is_staged(const Transfer& transfer) { return transfer.access == Transfer::Access::staged; }

bool extends_copy(std::span<const Transfer> transfers, std::size_t index) {
  return index > 0 && transfers[index].joins_previous && is_staged(transfers[index - 1]);
}

std::size_t gap_before(std::span<const Transfer> transfers, std::size_t index) {
  const Transfer& previous = transfers[index - 1];
  return transfers[index].device - (previous.device + previous.size);
}

std::size_t padding_to_match(const std::byte* staging, const std::byte* device) {
  return (reinterpret_cast<std::uintptr_t>(device) - reinterpret_cast<std::uintptr_t>(staging)) %
         copy_width;
}

}  // namespace

std::size_t staging_needed(std::span<const Transfer> transfers) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < transfers.size(); ++i)
    if (is_staged(transfers[i]))
      bytes += transfers[i].size +
               (extends_copy(transfers, i) ? gap_before(transfers, i) : 2 * copy_width);
  return bytes;
}

void plan_phase(Direction direction, std::span<const Transfer> transfers, const PlanPolicy& policy,
                PlanCursor& cursor, PhasePlan& plan) {
  plan.clear();
  const auto add_copy = [&](std::byte* device, std::byte* host, std::size_t size, Route route) {
    plan.copies.push_back(direction == Direction::upload ? Copy{device, host, size, route}
                                                         : Copy{host, device, size, route});
  };

  std::size_t used = 0;
  for (; cursor.transfer < transfers.size(); cursor = {cursor.transfer + 1, 0}) {
    const Transfer& transfer = transfers[cursor.transfer];
    if (transfer.access == Transfer::Access::pinned) {
      add_copy(transfer.device, transfer.pinned_view, transfer.size, Route::engine);
      continue;
    }
    if (transfer.access == Transfer::Access::pageable) {
      add_copy(transfer.device, transfer.host, transfer.size, Route::pageable);
      continue;
    }

    std::byte* device = transfer.device + cursor.offset;
    const bool extends = !plan.copies.empty() && extends_copy(transfers, cursor.transfer);
    const std::size_t gap = extends ? gap_before(transfers, cursor.transfer)
                                    : padding_to_match(policy.staging.data() + used, device);
    if (used + gap >= policy.staging.size()) break;
    std::byte* staging = policy.staging.data() + used + gap;
    const std::size_t size =
        std::min(transfer.size - cursor.offset, policy.staging.size() - used - gap);
    plan.staged.push_back({transfer.host + cursor.offset, staging, size});
    if (extends) {
      plan.copies.back().size += gap + size;
    } else {
      add_copy(device, staging, size, Route::engine);
    }
    used += gap + size;
    cursor.offset += size;
    if (cursor.offset < transfer.size) break;
  }

  for (Copy& copy : plan.copies)
    if (copy.route == Route::engine && copy.size <= policy.kernel_copy_bytes)
      copy.route = Route::kernel;
}

}  // namespace baton
