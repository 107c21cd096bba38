// The driver's timestamps, which it keeps in the completion signal of each packet and copy.
#pragma once

#include "plugins/amdgpu/submission.h"

namespace baton::amdgpu {

// For a submission with `timed_from` that has completed, before its signals are armed again.
v2::BatchTimes read_times(const Gpu& gpu, const Submission& submission);

}  // namespace baton::amdgpu
