// The libraries that have registered offload code. Any thread may call.
//
// Registration happens inside dlopen and dlclose, so it only takes notes; devices catch up at their
// next construct. At exit a library unregisters before the program's destructors, which may still
// offload, so it stays listed until its object has been unmapped.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/program/library.h"

namespace baton {

class Registry {
 public:
  // Never the value of epoch().
  static constexpr std::uint64_t no_epoch = 0;

  struct Snapshot {
    std::vector<std::shared_ptr<const Library>> libraries;
    std::uint64_t taken_at = no_epoch;
    bool holds_for_epoch = true;  // Not while a library may be unmapped at any moment.
    bool requires_unified_memory = false;

    // The first library's problem, if any has one.
    Result<> check() const;
  };

  void add_requirements(std::uint64_t requirements);
  void add(const abi::BinaryDescriptor& descriptor);
  void remove(const abi::BinaryDescriptor& descriptor);

  Snapshot snapshot();

  // Changes whenever a snapshot would.
  static std::uint64_t epoch() { return epoch_.load(std::memory_order_acquire); }
  static void advance_epoch() { epoch_.fetch_add(1); }

  // For holding the registry still across fork.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Member {
    std::shared_ptr<const Library> library;
    bool is_leaving = false;
  };

  void drop_unmapped(const abi::BinaryDescriptor* reused);

  static constinit inline std::atomic<std::uint64_t> epoch_ = 1;

  std::mutex mutex_;
  std::vector<Member> members_;
  std::uint64_t announced_requirements_ = 0;
};

Registry& registry();

}  // namespace baton
