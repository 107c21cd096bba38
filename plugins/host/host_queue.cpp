#include "plugins/host/host_queue.h"

#include <cstring>

#include "plugins/host/call_kernel.h"
#include "plugins/host/host_module.h"

namespace baton::host {
namespace {

void run_uploads(const v2::Batch& batch) {
  for (const Copy& copy : batch.uploads) std::memmove(copy.to, copy.from, copy.size);
  for (const v2::Fill& fill : batch.fills)
    std::memset(fill.to, std::to_integer<int>(fill.value), fill.size);
}

void run_launch(const v2::Batch& batch) {
  if (const Launch* launch = batch.launch)
    call_kernel(static_cast<const HostKernel*>(launch->kernel)->function, launch->arguments.data(),
                launch->arguments.size());
}

void run_downloads(const v2::Batch& batch) {
  for (const Copy& copy : batch.downloads) std::memmove(copy.to, copy.from, copy.size);
}

v2::BatchTimes run_timed(const v2::Batch& batch) {
  const auto time = [&](void (*run_phase)(const v2::Batch&)) {
    const auto start = std::chrono::steady_clock::now();
    run_phase(batch);
    return v2::Interval{start, std::chrono::steady_clock::now()};
  };
  v2::BatchTimes times;
  if (!batch.uploads.empty() || !batch.fills.empty()) times.uploads = time(run_uploads);
  if (batch.launch) times.launch = time(run_launch);
  if (!batch.downloads.empty()) times.downloads = time(run_downloads);
  return times;
}

}  // namespace

Result<v2::Ticket> HostQueue::submit(const v2::Batch& batch) {
  ++latest_.number;
  if (batch.records_times) [[unlikely]] {
    times_.keep(latest_, run_timed(batch));
  } else {
    run_uploads(batch);
    run_launch(batch);
    run_downloads(batch);
  }
  return latest_;
}

}  // namespace baton::host
