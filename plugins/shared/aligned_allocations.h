// Gives any alignment on top of an allocator that has a fixed one, by asking it for more than is
// needed and remembering where each such allocation really starts. Any thread may call.
#pragma once

#include <mutex>
#include <unordered_map>

#include "baton/plugin.h"

namespace baton {

class AlignedAllocations {
 public:
  struct Extent {
    void* address;
    std::size_t size;
  };

  explicit AlignedAllocations(std::size_t native_alignment) : native_alignment_(native_alignment) {}

  // `allocate_native` takes a size, and returns a Result<void*>.
  template <class Allocate>
  Result<void*> allocate(std::size_t size, std::size_t alignment, Allocate allocate_native) {
    if (alignment <= native_alignment_) return allocate_native(size);
    const std::size_t padded = size + (alignment - native_alignment_);
    if (padded < size) return fail(ErrorKind::out_of_resources, "no device has that much memory");
    void* start = BATON_TRY(allocate_native(padded));
    void* aligned =
        static_cast<std::byte*>(start) + -reinterpret_cast<std::uintptr_t>(start) % alignment;
    const std::lock_guard lock(mutex_);
    padded_[aligned] = {start, padded};
    return aligned;
  }

  // Forgets an allocation, and returns what to give back to the allocator underneath.
  Extent remove(void* address, std::size_t size) {
    const std::lock_guard lock(mutex_);
    const auto node = padded_.extract(address);
    return node ? node.mapped() : Extent{address, size};
  }

 private:
  const std::size_t native_alignment_;
  std::mutex mutex_;
  std::unordered_map<void*, Extent> padded_;
};

}  // namespace baton
