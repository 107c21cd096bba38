// Looking at and waiting for a point in a stream, within the wait limit.
//
// After a failure here nobody can tell what is still running, or what is safe to release, so the
// device is given up. The context must be current.
#pragma once

#include "plugins/cuda/context.h"
#include "plugins/cuda/kernel.h"

namespace baton::cuda {

// What a stream has been given of one batch.
struct Progress {
  std::size_t uploads = 0;  // Fills included.
  const CudaKernel* kernel = nullptr;
  std::size_t downloads = 0;
  std::chrono::steady_clock::time_point since;  // Set only for a wait limit or a timed batch.
};

// A recorded event or, if that is null, the present end of the stream.
struct StreamPoint {
  StreamHandle stream = nullptr;
  EventHandle event = nullptr;
};

// Never blocks. Fails once the batch has outlasted the wait limit.
Result<bool> has_reached(Context& context, StreamPoint point, const Progress& batch);

// One blocking call, which also brings out what kernels have printed.
Result<> wait_until_reached(Context& context, StreamPoint point, const Progress& batch);

// Does nothing without a wait limit. Call it before a driver call that may block where none
// applies.
Result<> wait_if_limited(Context& context, StreamPoint point, const Progress& batch);

// Gives up the device if the result is a failure.
Result<> lose_if_failed(Context& context, Result<> result);

// The same error, but not of the kind that invites a retry.
Failure without_retry(Error error);

}  // namespace baton::cuda
