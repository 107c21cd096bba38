// Turns a batch into calls on one stream, whose order gives the phases theirs. The context must be
// current. Each queue has one starter: for each batch it calls `prepare`, and then `start`.
#pragma once

#include <vector>

#include "plugins/cuda/submission.h"

namespace baton::cuda {

class BatchStarter {
 public:
  BatchStarter(Context& context, StreamHandle stream) : context_(context), stream_(stream) {}

  // Does all that can fail about a launch, short of the launch, before any of the batch starts.
  Result<> prepare(const Launch& launch);

  // After a failure, the submission's progress says what is running.
  Result<> start(const v2::Batch& batch, Submission& submission);

 private:
  Result<> start_upload(const Copy& copy, v2::Device* source_device);
  Result<> start_fill(const v2::Fill& fill);
  Result<> start_launch(const Launch& launch);
  Result<> start_download(const Copy& copy);
  Result<> record_if_any(EventHandle event);
  bool needs_splitting(Status status, const Copy& copy, DeviceAddress on_device) const;

  Context& context_;
  const StreamHandle stream_;
  std::vector<void*> argument_addresses_;
  Progress* progress_ = nullptr;  // Of the batch at hand.
};

}  // namespace baton::cuda
