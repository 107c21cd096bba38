#include "plugins/cuda/context.h"

namespace baton::cuda {

Context::~Context() {
  if (handle_ && !is_lost_) driver_.release_context(device_);
}

// The context's flags stay as they are: they belong to the program as much as to us.
Result<> Context::retain() {
  ContextHandle retained = nullptr;
  BATON_TRY(call(driver_.retain_context, &retained, device_));
  handle_ = retained;
  return {};
}

Failure Context::failure(Status status, std::string_view operation) {
  Error error = driver_.describe(status, operation);
  // A failed assertion is a printf and a trap, and the driver writes that text only when the host
  // synchronizes. The context's work has ended, so this does not block.
  if (is_sticky(status)) driver_.wait_for_context();
  if (is_sticky(status) || status == api::error_deinitialized) return lose(std::move(error));
  return Failure(std::move(error));
}

Failure Context::lose(Error cause) {
  std::call_once(first_loss_, [&] {
    cause_of_loss_ = cause;
    is_lost_.store(true, std::memory_order_release);
  });
  return Failure(std::move(cause));
}

Failure Context::earlier_failure() const {
  return fail(cause_of_loss_.kind, "the device is unusable since an earlier failure: {}",
              cause_of_loss_.message);
}

}  // namespace baton::cuda
