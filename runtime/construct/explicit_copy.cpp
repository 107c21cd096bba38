#include "runtime/construct/explicit_copy.h"

#include <algorithm>
#include <cstring>

#include "common/base/no_cancellation.h"
#include "runtime/construct/construct_lease.h"

namespace baton {
namespace {

constexpr std::size_t host_buffer_bytes = 8 * MiB;

const observe::ObservedDevice* observed(const TargetDevice* device) {
  return device ? &device->observed() : nullptr;
}

template <class Run>
Result<> run_reported(RoutineReport& report, const ConstructLease& lease, Run run) {
  return report.run_and_wait(lease->job(), lease->device().observed(), lease->queue_number(), run);
}

Result<> copy_between_devices(TargetDevice& to, TargetDevice& from, std::span<const Copy> copies,
                              RoutineReport& report) {
  const ConstructLease destination(to);
  v2::Device& source_device = from.context().device();
  if (&to == &from || (&to.backend() == &from.backend() &&
                       BATON_TRY(to.context().device().reach(source_device, copies[0].from)))) {
    return run_reported(report, destination,
                        [&](Job& job) { return job.copy_and_wait(copies, source_device); });
  }

  const ConstructLease source(from);
  for (const Copy& copy : copies) {
    std::vector<std::byte> buffer(std::min(copy.size, host_buffer_bytes));
    for (std::size_t done = 0; done < copy.size; done += buffer.size()) {
      const std::size_t size = std::min(buffer.size(), copy.size - done);
      BATON_TRY(run_reported(report, source, [&](Job& job) {
        return job.download_and_wait(buffer.data(), byte_address(copy.from) + done, size);
      }));
      BATON_TRY(run_reported(report, destination, [&](Job& job) {
        return job.upload_and_wait(byte_address(copy.to) + done, buffer.data(), size);
      }));
    }
  }
  return {};
}

}  // namespace

Result<> copy_and_wait(const Routine& routine, TargetDevice* to, TargetDevice* from,
                       std::span<const Copy> copies) {
  using enum observe::Operation::Kind;
  const NoCancellation guard;
  RoutineReport report(routine, observed(to ? to : from), [&](auto& operations) {
    for (const Copy& copy : copies) {
      if (from) {
        operations.push_back(
            {download, observed(from), copy.to, copy.from, copy.size, observed(to)});
      } else if (to) {
        operations.push_back({upload, observed(to), copy.from, copy.to, copy.size});
      }
    }
  });
  if (copies.empty()) return {};
  if (to && from) return copy_between_devices(*to, *from, copies, report);
  if (!to && !from) {
    for (const Copy& copy : copies) std::memmove(copy.to, copy.from, copy.size);
    return {};
  }
  const ConstructLease lease(to ? *to : *from);
  Job& job = lease->job();
  for (const Copy& copy : copies) {
    if (to) {
      job.uploads.push_back({byte_address(copy.to), byte_address(copy.from), copy.size});
    } else {
      job.downloads.push_back({byte_address(copy.from), byte_address(copy.to), copy.size});
    }
  }
  return run_reported(report, lease, [](Job& filled) { return filled.start_and_wait(); });
}

Result<> fill_and_wait(const Routine& routine, TargetDevice* device, const v2::Fill& fill) {
  const NoCancellation guard;
  RoutineReport report(routine, observed(device), [&](auto& operations) {
    if (device)
      operations.push_back(
          {observe::Operation::Kind::upload, observed(device), nullptr, fill.to, fill.size});
  });
  if (!device || fill.size == 0) {
    std::fill_n(byte_address(fill.to), fill.size, fill.value);
    return {};
  }
  const ConstructLease lease(*device);
  return run_reported(report, lease, [&](Job& job) { return job.fill_and_wait(fill); });
}

}  // namespace baton
