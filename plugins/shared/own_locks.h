// The host ranges that a plugin's Device::lock holds. Any thread may call.
//
// A driver cannot say whose a lock is, and Device::find_pinned must not report one of ours, which
// may end while the caller's copy is under way. So a range is listed from before the driver locks
// it until after the driver has unlocked it. The driver is never called under this list's mutex.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

namespace baton {

class OwnLocks {
 public:
  // Lists nothing, and returns false, if a range of another size starts at that address.
  bool add(const void* host, std::size_t size) {
    const auto start = reinterpret_cast<std::uintptr_t>(host);
    const std::lock_guard guard(mutex_);
    if (const auto same = sizes_.find(start); same != sizes_.end() && same->second != size)
      return false;
    if (spare_nodes_.empty()) {
      sizes_.emplace(start, size);
      return true;
    }
    spare_nodes_.back().key() = start;
    spare_nodes_.back().mapped() = size;
    sizes_.insert(std::move(spare_nodes_.back()));
    spare_nodes_.pop_back();
    return true;
  }

  void remove(const void* host) {
    const std::lock_guard guard(mutex_);
    auto node = sizes_.extract(reinterpret_cast<std::uintptr_t>(host));
    if (node && spare_nodes_.size() < max_spare_nodes) spare_nodes_.push_back(std::move(node));
    ++removals_;
  }

  // What a driver says is pinned around some address.
  struct Pinned {
    void* view = nullptr;  // Of that address. Null if the memory is of no use to the caller.
    std::uintptr_t start = 0;
    std::size_t size = 0;  // 0 for memory that is known not to be locked by anyone.
  };

  // Returns the view that `ask_driver` finds, unless the lock is one of ours.
  template <class Ask>
  void* find_foreign(Ask ask_driver) {
    while (true) {
      const std::uint64_t removals_before = removals_;
      const Pinned pinned = ask_driver();
      if (!pinned.view || pinned.size == 0) return pinned.view;
      const std::lock_guard guard(mutex_);
      const auto own = sizes_.lower_bound(pinned.start);
      if (own != sizes_.end() && own->first - pinned.start < pinned.size) return nullptr;
      // Otherwise the driver may have seen a lock of ours that has ended since.
      if (removals_ == removals_before) return pinned.view;
    }
  }

 private:
  using Sizes = std::multimap<std::uintptr_t, std::size_t>;
  static constexpr std::size_t max_spare_nodes = 256;

  std::mutex mutex_;
  Sizes sizes_;
  std::vector<Sizes::node_type> spare_nodes_;  // So that a repeated region allocates nothing.
  std::atomic<std::uint64_t> removals_ = 0;
};

}  // namespace baton
