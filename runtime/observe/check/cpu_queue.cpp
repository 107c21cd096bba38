#include "runtime/observe/check/cpu_queue.h"

#include "runtime/observe/check/faults.h"
#include "runtime/observe/check/host_memory.h"
#include "runtime/observe/check/host_pointers.h"
#include "runtime/observe/check/lock.h"
#include "runtime/observe/check/page_watch.h"

namespace baton::observe::check {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local Kernel* expected_kernel = nullptr;

// The queue runs each batch inside `submit`, so a batch can be taken apart.
class WatchedQueue final : public v2::Queue {
 public:
  explicit WatchedQueue(std::unique_ptr<v2::Queue> queue) : queue_(std::move(queue)) {}

  Result<v2::Ticket> submit(const v2::Batch& batch) override {
    if (!batch.launch) return submit_as({.is_copying = true}, batch);
    if (!batch.uploads.empty() || !batch.fills.empty())
      BATON_TRY(submit({.uploads = batch.uploads, .fills = batch.fills}));
    count_running_kernels(1);
    auto ticket = launch({.launch = batch.launch, .records_times = batch.records_times});
    count_running_kernels(-1);
    if (!ticket || batch.downloads.empty()) return ticket;
    return submit({.downloads = batch.downloads});
  }

  Result<bool> poll(v2::Ticket ticket) override { return queue_->poll(ticket); }
  Result<> wait(v2::Ticket ticket) override { return queue_->wait(ticket); }
  Result<> wait_for_uploads(v2::Ticket ticket) override { return queue_->wait_for_uploads(ticket); }
  v2::BatchTimes times(v2::Ticket ticket) override { return queue_->times(ticket); }
  void* native_handle() override { return queue_->native_handle(); }

 private:
  Result<v2::Ticket> submit_as(ThreadWork work, const v2::Batch& batch) {
    const ThreadWork outer = std::exchange(thread_work, work);
    auto ticket = queue_->submit(batch);
    thread_work = outer;
    return ticket;
  }

  Result<v2::Ticket> launch(const v2::Batch& batch) {
    Kernel* kernel = std::exchange(expected_kernel, nullptr);
    if (!kernel) return queue_->submit(batch);  // An image's constructor.
    {
      const Lock lock;
      kernels().begin(*kernel);
    }
    probe_host_pointers(*kernel, [&] { static_cast<void>(queue_->submit(batch)); });
    {
      const Lock lock;
      page_watch().before_kernel(*kernel);
    }
    auto ticket = submit_as({.kernel = kernel}, batch);
    const Lock lock;
    kernels().end(*kernel);
    page_watch().after_kernel(*kernel);
    return ticket;
  }

  const std::unique_ptr<v2::Queue> queue_;
};

}  // namespace

std::unique_ptr<v2::Queue> watch_cpu_queue(std::unique_ptr<v2::Queue> queue) {
  return std::make_unique<WatchedQueue>(std::move(queue));
}

void expect_launch(Kernel& kernel) { expected_kernel = &kernel; }

}  // namespace baton::observe::check
