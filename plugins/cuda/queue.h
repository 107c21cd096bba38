// A queue is one non-blocking stream. Stream order gives a batch's phases their order, and one
// cuStreamSynchronize waits for all of them.
#pragma once

#include "baton/plugin.h"
#include "plugins/cuda/context.h"
#include "plugins/cuda/kernel.h"

namespace baton::cuda {

class CudaQueue final : public Queue {
 public:
  static Result<std::unique_ptr<Queue>> create(Context& context);

  explicit CudaQueue(Context& context) : context_(context) {}
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;
  ~CudaQueue() override;

  Result<> submit(const Batch& batch) override;
  Result<bool> poll() override;
  Result<> wait() override;
  void* native_handle() override { return stream_; }

 private:
  using Clock = std::chrono::steady_clock;

  // What the stream has been given of the current batch.
  struct Started {
    std::size_t uploads = 0;
    const CudaKernel* kernel = nullptr;
    std::size_t downloads = 0;
    Clock::time_point time;  // Set only if there is a wait limit.
  };

  Result<> prepare(const Launch& launch);
  Result<> start(const Batch& batch);
  Result<> start_upload(const Copy& copy, Device* source_device);
  Result<> start_launch(const Launch& launch);
  Result<> start_download(const Copy& copy);
  bool needs_splitting(Status status, const Copy& copy, DeviceAddress on_device) const;
  Result<> lose_if_failed(Result<> result);
  Result<bool> is_idle();
  Result<> check_wait_limit();
  Result<> wait_within_limit();
  Result<> wait_asleep();
  Result<> wait_for_stream();

  // The driver promises to write a kernel's printf output only when its stream is synchronized.
  bool may_have_printed() const { return started_.kernel && started_.kernel->may_print; }

  Context& context_;
  StreamHandle stream_ = nullptr;
  EventHandle alarm_ = nullptr;  // Wakes a sleeping wait. Null if waits spin.
  std::vector<void*> argument_addresses_;
  Started started_;
  bool is_in_flight_ = false;
};

}  // namespace baton::cuda
