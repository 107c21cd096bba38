#include "plugins/cuda/batch_starter.h"

#include <algorithm>

namespace baton::cuda {
namespace {

std::array<Copy, 2> halves_of(const Copy& copy) {
  const std::size_t half = copy.size / 2;
  return {Copy{copy.to, copy.from, half, copy.route},
          Copy{static_cast<std::byte*>(copy.to) + half,
               static_cast<const std::byte*>(copy.from) + half, copy.size - half, copy.route}};
}

}  // namespace

Result<> BatchStarter::prepare(const Launch& launch) {
  const auto& kernel = static_cast<const CudaKernel&>(*launch.kernel);
  // The driver reads as many addresses as the kernel has parameters, whatever it is given.
  if (kernel.parameter_count && *kernel.parameter_count != launch.arguments.size())
    return fail("kernel {} takes {} arguments, but was given {}", kernel.name,
                *kernel.parameter_count, launch.arguments.size());
  argument_addresses_.clear();
  for (const std::uint64_t& argument : launch.arguments)
    argument_addresses_.push_back(const_cast<std::uint64_t*>(&argument));

  const std::uint32_t shared_bytes = launch.dynamic_shared_bytes;
  if (shared_bytes <= kernel.dynamic_shared_limit.load(std::memory_order_acquire)) return {};
  const std::lock_guard lock(kernel.raising_limit);
  if (shared_bytes <= kernel.dynamic_shared_limit) return {};
  const auto& set_attribute = context_.driver().set_function_attribute;
  const Status status =
      set_attribute(kernel.handle, api::function_max_dynamic_shared,
                    static_cast<int>(std::min<std::uint32_t>(shared_bytes, INT32_MAX)));
  BATON_TRY(context_.check(status, fmt::format("{} for {} bytes of dynamic shared memory in {}",
                                               set_attribute.name, shared_bytes, kernel.name)));
  kernel.dynamic_shared_limit.store(shared_bytes, std::memory_order_release);
  return {};
}

// A pageable copy may block until the stream has drained. So pageable uploads go first, when it is
// emptiest, and pageable downloads last, when all else is on its way.
Result<> BatchStarter::start(const v2::Batch& batch, Submission& submission) {
  progress_ = &submission.progress;
  const auto record_edge = [&](std::size_t edge) {
    return record_if_any(submission.is_timed ? submission.phase_edges[edge].get() : nullptr);
  };

  BATON_TRY(record_edge(0));
  for (const bool pageable : {true, false})
    for (const Copy& copy : batch.uploads)
      if ((copy.route == Route::pageable) == pageable)
        BATON_TRY(start_upload(copy, batch.source_device));
  for (const v2::Fill& fill : batch.fills) BATON_TRY(start_fill(fill));
  BATON_TRY(record_if_any(submission.upload_event()));

  BATON_TRY(record_edge(1));
  if (batch.launch) BATON_TRY(start_launch(*batch.launch));

  BATON_TRY(record_edge(2));
  for (const bool pageable : {false, true})
    for (const Copy& copy : batch.downloads)
      if ((copy.route == Route::pageable) == pageable) BATON_TRY(start_download(copy));
  return record_edge(3);
}

Result<> BatchStarter::record_if_any(EventHandle event) {
  return event ? context_.call(context_.driver().record_event, event, stream_) : Result<>();
}

Result<> BatchStarter::start_fill(const v2::Fill& fill) {
  BATON_TRY(context_.call(context_.driver().fill, device_address(fill.to),
                          std::to_integer<unsigned char>(fill.value), fill.size, stream_));
  ++progress_->uploads;
  return {};
}

Result<> BatchStarter::start_upload(const Copy& copy, v2::Device* source_device) {
  const Driver& driver = context_.driver();
  const DeviceAddress to = device_address(copy.to);
  // The driver may wait for earlier batches inside this copy, where no limit applies.
  if (copy.route == Route::pageable) BATON_TRY(wait_if_limited(context_, {stream_}, *progress_));
  if (copy.route != Route::device) {
    const Status status = driver.upload(to, copy.from, copy.size, stream_);
    if (needs_splitting(status, copy, to)) [[unlikely]] {
      for (const Copy& half : halves_of(copy)) BATON_TRY(start_upload(half, source_device));
      return {};
    }
    BATON_TRY(context_.check(status, driver.upload.name));
  } else {
    const auto source = static_cast<ContextHandle>(
        source_device ? source_device->native_handles().context : context_.handle());
    const DeviceAddress from = device_address(copy.from);
    BATON_TRY(source == context_.handle()
                  ? context_.call(driver.copy_within, to, from, copy.size, stream_)
                  : context_.call(driver.copy_from_peer, to, context_.handle(), from, source,
                                  copy.size, stream_));
  }
  ++progress_->uploads;
  return {};
}

Result<> BatchStarter::start_launch(const Launch& launch) {
  const auto& kernel = static_cast<const CudaKernel&>(*launch.kernel);
  const auto& entry = context_.driver().launch;
  const auto& [blocks_x, blocks_y, blocks_z] = launch.groups;
  const auto& [threads_x, threads_y, threads_z] = launch.group_size;
  const Status status =
      entry(kernel.handle, blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z,
            launch.dynamic_shared_bytes, stream_,
            argument_addresses_.empty() ? nullptr : argument_addresses_.data(), nullptr);
  if (status != api::success) [[unlikely]]
    return context_.failure(status, fmt::format("{} of {} with {}x{}x{} blocks of {}x{}x{} threads",
                                                entry.name, kernel.name, blocks_x, blocks_y,
                                                blocks_z, threads_x, threads_y, threads_z));
  progress_->kernel = &kernel;
  return {};
}

Result<> BatchStarter::start_download(const Copy& copy) {
  // The driver would wait for the kernel inside this copy, where no limit applies.
  if (copy.route == Route::pageable) BATON_TRY(wait_if_limited(context_, {stream_}, *progress_));
  const auto& download = context_.driver().download;
  const DeviceAddress from = device_address(copy.from);
  const Status status = download(copy.to, from, copy.size, stream_);
  if (needs_splitting(status, copy, from)) [[unlikely]] {
    for (const Copy& half : halves_of(copy)) BATON_TRY(start_download(half));
    return {};
  }
  BATON_TRY(context_.check(status, download.name));
  ++progress_->downloads;
  return {};
}

// The driver refuses host memory that is pinned only in part, and cannot be asked where the next
// pinned part begins; halving finds the edges. A copy that overruns its device allocation gets the
// same status, and must stay refused.
bool BatchStarter::needs_splitting(Status status, const Copy& copy, DeviceAddress on_device) const {
  if (status != api::error_invalid_value || copy.route != Route::pageable || copy.size < 2)
    return false;
  DeviceAddress start = 0;
  std::size_t length = 0;
  std::array attributes = {api::pointer_range_start, api::pointer_range_size};
  std::array<void*, attributes.size()> values = {&start, &length};
  return context_.driver().get_pointer_attributes(attributes.size(), attributes.data(),
                                                  values.data(), on_device) == api::success &&
         copy.size <= length && on_device - start <= length - copy.size;
}

}  // namespace baton::cuda
