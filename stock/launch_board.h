// Which device memory the unfinished launches of a device are known to use. Any thread may call.
//
// Stock drops a construct's references as soon as it has asked for the launch. So another thread
// may find itself the last holder of some data, and copy it back, before that kernel has run.
#pragma once

#include "stock/recorder.h"

namespace baton::rtl {

class LaunchBoard {
 public:
  explicit LaunchBoard(BlockCache& device_memory) : device_memory_(device_memory) {}

  // The addresses are sorted.
  void announce(Mark launch, std::span<const std::byte* const> addresses);

  // Waits for the launches of other recorders that use the block around this address.
  void wait_for_users(const std::byte* address, const Recorder& asker);

 private:
  struct Notice {
    Mark launch;
    std::vector<const std::byte*> addresses;
  };

  Mark find_user(const std::byte* address, const Recorder& asker);

  BlockCache& device_memory_;
  std::mutex mutex_;
  std::vector<Notice> notices_;  // One whose launch has finished is free.
};

}  // namespace baton::rtl
