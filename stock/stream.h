// What stock takes for an in-order queue: one construct's calls, and their order relative to other
// threads' constructs. One thread at a time. Waiting for another stream happens on the host.
#pragma once

#include "stock/launch_board.h"

namespace baton::rtl {

// Stock keeps one with each mapping, and records it after every copy that others must not overtake.
// Any thread may call.
class Event {
 public:
  struct Copy {
    Mark end;
    const std::byte* device_address = nullptr;
  };

  Copy latest() {
    const std::lock_guard lock(mutex_);
    return latest_;
  }

  void set(const Copy& copy) {
    const std::lock_guard lock(mutex_);
    latest_ = copy;
  }

 private:
  std::mutex mutex_;
  Copy latest_;
};

class Stream {
 public:
  Stream(DeviceContext& context, std::string_view device_name, LaunchBoard& board)
      : context_(context), board_(board), recorder_(context, device_name) {}

  // `dead_bytes` follow the range on the device and may be overwritten.
  void upload(void* device, const void* host, std::size_t size, std::size_t dead_bytes);
  void download(void* host, const void* device, std::size_t size);
  Result<> launch(const LaunchCall& call);

  // Neither submits this stream's own batch.
  void record(Event& event);
  void wait_for(Event& event);

  // Once either has succeeded, the stream is ready for another construct.
  void wait();
  bool poll();

 private:
  struct LatestCopy {
    const std::byte* device = nullptr;
    void* host = nullptr;  // These two only for a download.
    std::size_t size = 0;
  };

  void wait_unless_own(Mark mark);
  void wait_for_other_holders();
  Result<Mark> record_launch(const KernelPlan& plan, const Launch& shape, const LaunchCall& call);
  void forget_construct();

  DeviceContext& context_;
  LaunchBoard& board_;
  Recorder recorder_;
  LatestCopy latest_;
  std::vector<Event*> events_;  // Those of the mappings that the construct has named.
  std::vector<const std::byte*> used_addresses_;
};

}  // namespace baton::rtl
