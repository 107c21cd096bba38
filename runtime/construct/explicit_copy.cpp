#include "runtime/construct/explicit_copy.h"

#include <algorithm>
#include <cstring>

#include "runtime/construct/construct_lease.h"

namespace baton {
namespace {

constexpr std::size_t host_buffer_bytes = 8 * MiB;

// A fill uploads only its first bytes. Then, in each round, the device copies all that is filled so
// far to the bytes that follow, several times.
constexpr std::size_t fill_seed_bytes = 64 * KiB;
constexpr std::size_t fill_copies_per_round = 7;

Result<> copy_through_host(Job& destination, Job& source, const Copy& copy, Job::Costs& costs) {
  std::vector<std::byte> buffer(std::min(copy.size, host_buffer_bytes));
  for (std::size_t done = 0; done < copy.size; done += buffer.size()) {
    const std::size_t size = std::min(buffer.size(), copy.size - done);
    BATON_TRY(source.download_and_wait(buffer.data(), byte_address(copy.from) + done, size));
    BATON_TRY(destination.upload_and_wait(byte_address(copy.to) + done, buffer.data(), size));
    costs += source.costs();
    costs += destination.costs();
  }
  return {};
}

Result<CopyCosts> copy_between_devices(TargetDevice& to, TargetDevice& from,
                                       std::span<const Copy> copies) {
  const ConstructLease destination(to);
  v2::Device& source_device = from.context().device();
  if (&to == &from || (&to.backend() == &from.backend() &&
                       BATON_TRY(to.context().device().reach(source_device, copies[0].from)))) {
    BATON_TRY(destination->job().copy_and_wait(copies, source_device));
    return CopyCosts{destination->job().costs(), destination->queue_number()};
  }
  CopyCosts costs{.queue_number = destination->queue_number()};
  const ConstructLease source(from);
  for (const Copy& copy : copies)
    BATON_TRY(copy_through_host(destination->job(), source->job(), copy, costs.total));
  return costs;
}

}  // namespace

Result<CopyCosts> copy_and_wait(TargetDevice* to, TargetDevice* from,
                                std::span<const Copy> copies) {
  if (copies.empty()) return {};
  if (to && from) return copy_between_devices(*to, *from, copies);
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
  BATON_TRY(job.start_and_wait());
  return CopyCosts{job.costs(), lease->queue_number()};
}

Result<CopyCosts> fill_and_wait(TargetDevice* device, void* address, std::byte value,
                                std::size_t size) {
  if (!device || device->is_cpu()) {
    std::fill_n(byte_address(address), size, value);
    return {};
  }
  const ConstructLease lease(*device);
  Job& job = lease->job();
  const std::vector<std::byte> seed(std::min(size, fill_seed_bytes), value);
  BATON_TRY(job.upload_and_wait(address, seed.data(), seed.size()));
  CopyCosts costs{job.costs(), lease->queue_number()};
  for (std::size_t filled = seed.size(); filled < size;) {
    const std::size_t source_size = filled;
    std::vector<Copy> copies;
    for (; filled < size && copies.size() < fill_copies_per_round; filled += copies.back().size)
      copies.push_back(
          {byte_address(address) + filled, address, std::min(source_size, size - filled)});
    BATON_TRY(job.copy_and_wait(copies, device->context().device()));
    costs.total += job.costs();
  }
  return costs;
}

}  // namespace baton
