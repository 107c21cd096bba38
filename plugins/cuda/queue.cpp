#include "plugins/cuda/queue.h"

#include <algorithm>
#include <thread>

namespace baton::cuda {
namespace {

Result<> without_retry(Result<> result) {
  if (!result && result.error().kind == ErrorKind::out_of_resources) [[unlikely]]
    result.error().kind = ErrorKind::other;
  return result;
}

std::array<Copy, 2> halves_of(const Copy& copy) {
  const std::size_t half = copy.size / 2;
  return {Copy{copy.to, copy.from, half, copy.route},
          Copy{static_cast<std::byte*>(copy.to) + half,
               static_cast<const std::byte*>(copy.from) + half, copy.size - half, copy.route}};
}

}  // namespace

Result<std::unique_ptr<Queue>> CudaQueue::create(Context& context) {
  BATON_TRY(context.enter());
  auto queue = std::make_unique<CudaQueue>(context);
  StreamHandle stream = nullptr;
  BATON_TRY(context.call(context.driver().create_stream, &stream, api::stream_non_blocking));
  queue->stream_ = stream;
  if (context.policy().waits_sleep) {
    EventHandle event = nullptr;
    BATON_TRY(context.call(context.driver().create_event, &event,
                           api::event_sleeps | api::event_untimed));
    queue->alarm_ = event;
  }
  return queue;
}

CudaQueue::~CudaQueue() {
  if (alarm_) context_.release(context_.driver().destroy_event, alarm_);
  if (stream_) context_.release(context_.driver().destroy_stream, stream_);
}

Result<> CudaQueue::submit(const Batch& batch) {
  BATON_TRY(context_.enter());
  if (batch.launch) BATON_TRY(prepare(*batch.launch));
  started_ = {};
  if (context_.wait_limit().count() != 0) started_.time = Clock::now();
  Result<> result = start(batch);
  is_in_flight_ = result || started_.uploads != 0 || started_.kernel || started_.downloads != 0;
  if (!result && is_in_flight_) [[unlikely]] {
    // The caller will take the batch's memory back, so let the part that started finish.
    // Uploads that have finished can be repeated; a kernel or a download cannot.
    if (!wait() || started_.kernel || started_.downloads != 0)
      return without_retry(std::move(result));
  }
  return result;
}

// Does all that can fail about a launch, short of the launch, before any of the batch starts.
Result<> CudaQueue::prepare(const Launch& launch) {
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
// empty, and pageable downloads last, when all else is on its way.
Result<> CudaQueue::start(const Batch& batch) {
  for (const bool pageable : {true, false})
    for (const Copy& copy : batch.uploads)
      if ((copy.route == Route::pageable) == pageable)
        BATON_TRY(start_upload(copy, batch.source_device));
  if (batch.launch) BATON_TRY(start_launch(*batch.launch));
  for (const bool pageable : {false, true})
    for (const Copy& copy : batch.downloads)
      if ((copy.route == Route::pageable) == pageable) BATON_TRY(start_download(copy));
  return {};
}

Result<> CudaQueue::start_upload(const Copy& copy, Device* source_device) {
  const Driver& driver = context_.driver();
  const DeviceAddress to = device_address(copy.to);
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
  ++started_.uploads;
  return {};
}

Result<> CudaQueue::start_launch(const Launch& launch) {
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
  started_.kernel = &kernel;
  return {};
}

Result<> CudaQueue::start_download(const Copy& copy) {
  // The driver would wait for the kernel inside this copy, where no limit applies.
  if (copy.route == Route::pageable) BATON_TRY(wait_within_limit());
  const auto& download = context_.driver().download;
  const DeviceAddress from = device_address(copy.from);
  const Status status = download(copy.to, from, copy.size, stream_);
  if (needs_splitting(status, copy, from)) [[unlikely]] {
    for (const Copy& half : halves_of(copy)) BATON_TRY(start_download(half));
    return {};
  }
  BATON_TRY(context_.check(status, download.name));
  ++started_.downloads;
  return {};
}

// The driver refuses host memory that is pinned only in part, and cannot be asked where the next
// pinned part begins; halving finds the edges. A copy that overruns its device allocation gets the
// same status, and must stay refused.
bool CudaQueue::needs_splitting(Status status, const Copy& copy, DeviceAddress on_device) const {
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

Result<bool> CudaQueue::poll() {
  if (!is_in_flight_) return true;
  BATON_TRY(lose_if_failed(context_.enter()));
  if (!BATON_TRY(is_idle())) {
    BATON_TRY(check_wait_limit());
    return false;
  }
  if (may_have_printed()) BATON_TRY(wait_for_stream());
  is_in_flight_ = false;
  return true;
}

Result<> CudaQueue::wait() {
  if (!is_in_flight_) return {};
  BATON_TRY(lose_if_failed(context_.enter()));
  BATON_TRY(wait_within_limit());
  if (alarm_) BATON_TRY(lose_if_failed(wait_asleep()));
  if (!alarm_ || may_have_printed()) BATON_TRY(wait_for_stream());
  is_in_flight_ = false;
  return {};
}

// How cuStreamSynchronize waits is a flag of the context, which is not ours alone to change. An
// event has a flag of its own.
Result<> CudaQueue::wait_asleep() {
  BATON_TRY(context_.call(context_.driver().record_event, alarm_, stream_));
  return context_.call(context_.driver().wait_for_event, alarm_);
}

// After a failure to wait, nobody can tell what is still running, or what is safe to release.
Result<> CudaQueue::lose_if_failed(Result<> result) {
  if (result) return result;
  return context_.lose(without_retry(std::move(result)).error());
}

Result<bool> CudaQueue::is_idle() {
  const auto& query = context_.driver().query_stream;
  const Status status = query(stream_);
  if (status == api::error_not_ready) return false;
  BATON_TRY(lose_if_failed(context_.check(status, query.name)));
  return true;
}

Result<> CudaQueue::wait_for_stream() {
  return lose_if_failed(context_.call(context_.driver().wait_for_stream, stream_));
}

Result<> CudaQueue::check_wait_limit() {
  const std::chrono::seconds limit = context_.wait_limit();
  if (limit.count() == 0 ||
      std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - started_.time) < limit)
    return {};
  return context_.lose({fmt::format(
      "the wait limit of {} s passed while waiting for {} uploads, {}{} and {} downloads",
      limit.count(), started_.uploads, started_.kernel ? "kernel " : "no kernel",
      started_.kernel ? started_.kernel->name : "", started_.downloads)});
}

// Does nothing unless there is a limit. CUDA has no wait with a timeout, so this polls, sleeping an
// eighth of the time that has passed.
Result<> CudaQueue::wait_within_limit() {
  constexpr Clock::duration longest_sleep = std::chrono::milliseconds(10);
  if (context_.wait_limit().count() == 0) return {};
  while (!BATON_TRY(is_idle())) {
    BATON_TRY(check_wait_limit());
    std::this_thread::sleep_for(std::min((Clock::now() - started_.time) / 8, longest_sleep));
  }
  return {};
}

}  // namespace baton::cuda
