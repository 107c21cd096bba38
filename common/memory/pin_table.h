// The host ranges that Baton has page-locked, for all devices of one plugin. Any thread may call.
//
// Drivers handle overlapping locks badly, and cannot say whose a lock is: memory that looks pinned
// may be unlocked by another thread's batch a moment later. So every lock goes through this table,
// which counts users, lets a range inside a locked one share it, and refuses any other overlap.
// The driver is never called under the mutex: a thread waits only for a call about its own bytes.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "baton/v2/plugin.h"

namespace baton {

class PinTable {
 public:
  // A host range that a device can reach.
  struct Pin {
    std::byte* view = nullptr;        // The device's view of the range's start; null if none.
    const std::byte* lock = nullptr;  // To pass to release; null if the lock is someone else's.
    bool partly_locked = false;       // A driver may refuse to copy such a range as pageable.
  };

  enum class IfPageable : std::uint8_t { give_up, lock };

  Pin acquire(v2::Device& device, void* host, std::size_t size, IfPageable if_pageable);
  void release(const std::byte* start);

  // For the program's own page locking, which lasts until unlock_for_program.
  Result<void*> lock_for_program(v2::Device& device, void* host, std::size_t size);
  Result<> unlock_for_program(const void* host);

 private:
  struct Range {
    std::size_t size = 0;
    std::byte* view = nullptr;
    v2::Device* device = nullptr;
    bool locked_here = false;
    std::size_t users = 0;  // 0 only while some thread has the driver lock or unlock the range.
    std::size_t program_users = 0;
  };
  using Ranges = std::map<const std::byte*, Range>;
  using Lock = std::unique_lock<std::mutex>;

  Ranges::iterator first_overlap(const std::byte* host, std::size_t size);
  void remove_range(Ranges::iterator range);

  // These let go of the lock meanwhile.
  Ranges::iterator wait_for_settled_overlap(const std::byte* host, std::size_t size, Lock& lock);
  Result<Ranges::iterator> add_range(v2::Device& device, void* host, std::size_t size, void* pinned,
                                     Lock& lock);
  void drop_user(Ranges::iterator range, Lock& lock);

  std::mutex mutex_;
  std::condition_variable range_settled_;
  Ranges ranges_;
  std::vector<Ranges::node_type> spare_nodes_;  // So that a repeated region allocates nothing.
};

}  // namespace baton
