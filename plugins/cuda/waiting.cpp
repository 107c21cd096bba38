#include "plugins/cuda/waiting.h"

#include <algorithm>
#include <thread>

namespace baton::cuda {
namespace {

std::chrono::steady_clock::duration age_of(const Progress& batch) {
  return std::chrono::steady_clock::now() - batch.since;
}

Result<> check_wait_limit(Context& context, const Progress& batch) {
  const std::chrono::seconds limit = context.wait_limit();
  if (limit.count() == 0 || std::chrono::duration_cast<std::chrono::seconds>(age_of(batch)) < limit)
    return {};
  return context.lose({fmt::format(
      "the wait limit of {} s passed while waiting for {} uploads, {}{} and {} downloads",
      limit.count(), batch.uploads, batch.kernel ? "kernel " : "no kernel",
      batch.kernel ? batch.kernel->name : "", batch.downloads)});
}

}  // namespace

Result<bool> has_reached(Context& context, StreamPoint point, const Progress& batch) {
  const Driver& driver = context.driver();
  const Status status =
      point.event ? driver.query_event(point.event) : driver.query_stream(point.stream);
  if (status == api::error_not_ready) {
    BATON_TRY(check_wait_limit(context, batch));
    return false;
  }
  const char* name = point.event ? driver.query_event.name : driver.query_stream.name;
  BATON_TRY(lose_if_failed(context, context.check(status, name)));
  return true;
}

Result<> wait_until_reached(Context& context, StreamPoint point, const Progress& batch) {
  BATON_TRY(wait_if_limited(context, point, batch));
  const Driver& driver = context.driver();
  return lose_if_failed(context, point.event ? context.call(driver.wait_for_event, point.event)
                                             : context.call(driver.wait_for_stream, point.stream));
}

// CUDA has no wait with a timeout, so this polls, sleeping an eighth of the time that has passed.
Result<> wait_if_limited(Context& context, StreamPoint point, const Progress& batch) {
  constexpr std::chrono::steady_clock::duration longest_sleep = std::chrono::milliseconds(10);
  if (context.wait_limit().count() == 0) return {};
  while (!BATON_TRY(has_reached(context, point, batch)))
    std::this_thread::sleep_for(std::min(age_of(batch) / 8, longest_sleep));
  return {};
}

Result<> lose_if_failed(Context& context, Result<> result) {
  if (result) return result;
  return context.lose(without_retry(std::move(result.error())).value());
}

Failure without_retry(Error error) {
  if (error.kind == ErrorKind::out_of_resources) error.kind = ErrorKind::other;
  return Failure(std::move(error));
}

}  // namespace baton::cuda
