// The host ranges that Baton has page-locked, for all devices of one plugin. Any thread may call.
//
// Drivers handle overlapping locks badly, and cannot say whose a lock is: memory that looks pinned
// may be unlocked by another thread's batch a moment later. So every lock goes through this table,
// which counts users, lets a range inside a locked one share it, and refuses any other overlap.
#pragma once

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
  void release(const std::byte* lock);

  // For the program's own page locking, which lasts until unlock_for_program.
  Result<void*> lock_for_program(v2::Device& device, void* host, std::size_t size);
  Result<> unlock_for_program(const void* host);

 private:
  struct Range {
    std::size_t size;
    std::byte* view;
    v2::Device* device;
    bool locked_here;
    std::size_t users = 1;
    std::size_t program_users = 0;
  };
  using Ranges = std::map<const std::byte*, Range>;

  Ranges::iterator first_overlap(const std::byte* host, std::size_t size);
  void insert(const std::byte* host, const Range& range);
  void drop_user(Ranges::iterator range);

  std::mutex mutex_;
  Ranges ranges_;
  std::vector<Ranges::node_type> spare_nodes_;
};

}  // namespace baton
