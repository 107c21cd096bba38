#include "common/memory/pin_table.h"

namespace baton {
namespace {

constexpr std::size_t max_spare_ranges = 256;

template <class Entry>
bool covers(const Entry& entry, const std::byte* host, std::size_t size) {
  return entry.first <= host && host + size <= entry.first + entry.second.size;
}

}  // namespace

PinTable::Pin PinTable::acquire(v2::Device& device, void* host, std::size_t size,
                                IfPageable if_pageable) {
  const auto* begin = static_cast<const std::byte*>(host);
  Lock lock(mutex_);
  auto range = wait_for_settled_overlap(begin, size, lock);
  if (range == ranges_.end()) {
    // Memory that someone else has pinned needs no entry, and so overlaps nothing.
    lock.unlock();
    auto* view = static_cast<std::byte*>(device.find_pinned(host, size));
    if (view || if_pageable == IfPageable::give_up) return {view};
    lock.lock();
    range = wait_for_settled_overlap(begin, size, lock);
  }
  if (range == ranges_.end())
    range = add_range(device, host, size, nullptr, lock).value_or(ranges_.end());
  if (range == ranges_.end()) return {};
  if (range->second.device != &device || !covers(*range, begin, size))
    return {.partly_locked = true};
  ++range->second.users;
  return {range->second.view + (begin - range->first), range->first};
}

void PinTable::release(const std::byte* start) {
  Lock lock(mutex_);
  drop_user(ranges_.find(start), lock);
}

Result<void*> PinTable::lock_for_program(v2::Device& device, void* host, std::size_t size) {
  const auto* begin = static_cast<const std::byte*>(host);
  void* pinned = device.find_pinned(host, size);
  Lock lock(mutex_);
  auto range = wait_for_settled_overlap(begin, size, lock);
  if (range == ranges_.end()) range = BATON_TRY(add_range(device, host, size, pinned, lock));
  if (!covers(*range, begin, size))
    return fail("the {} bytes at {} overlap the {} bytes that are locked at {}", size, host,
                range->second.size, static_cast<const void*>(range->first));
  ++range->second.users;
  ++range->second.program_users;
  return range->second.view + (begin - range->first);
}

Result<> PinTable::unlock_for_program(const void* host) {
  Lock lock(mutex_);
  const auto range = first_overlap(static_cast<const std::byte*>(host), 1);
  if (range == ranges_.end() || range->second.program_users == 0)
    return fail("the program has no lock at {}", host);
  --range->second.program_users;
  drop_user(range, lock);
  return {};
}

PinTable::Ranges::iterator PinTable::first_overlap(const std::byte* host, std::size_t size) {
  const auto after = ranges_.upper_bound(host);
  if (after != ranges_.begin() && covers(*std::prev(after), host, 1)) return std::prev(after);
  return after != ranges_.end() && after->first < host + size ? after : ranges_.end();
}

PinTable::Ranges::iterator PinTable::wait_for_settled_overlap(const std::byte* host,
                                                              std::size_t size, Lock& lock) {
  auto range = first_overlap(host, size);
  for (; range != ranges_.end() && range->second.users == 0; range = first_overlap(host, size))
    range_settled_.wait(lock);
  return range;
}

// Has the driver lock the range, unless someone else has pinned it and `pinned` is its view. The
// caller must add its user before it lets go of the lock.
Result<PinTable::Ranges::iterator> PinTable::add_range(v2::Device& device, void* host,
                                                       std::size_t size, void* pinned, Lock& lock) {
  // A node whose key can be set comes only out of a map.
  if (spare_nodes_.empty()) spare_nodes_.push_back(Ranges{{nullptr, {}}}.extract(nullptr));
  spare_nodes_.back().key() = static_cast<const std::byte*>(host);
  spare_nodes_.back().mapped() = {.size = size, .device = &device};
  const auto range = ranges_.insert(std::move(spare_nodes_.back())).position;
  spare_nodes_.pop_back();

  lock.unlock();
  Result<void*> view = pinned ? pinned : device.lock(host, size);
  lock.lock();
  range_settled_.notify_all();
  if (!view) {
    remove_range(range);
    return Failure(std::move(view.error()));
  }
  range->second.view = static_cast<std::byte*>(*view);
  range->second.locked_here = pinned == nullptr;
  return range;
}

void PinTable::drop_user(Ranges::iterator range, Lock& lock) {
  if (--range->second.users > 0) return;
  if (range->second.locked_here) {
    lock.unlock();
    range->second.device->unlock(const_cast<std::byte*>(range->first));
    lock.lock();
    range_settled_.notify_all();
  }
  remove_range(range);
}

void PinTable::remove_range(Ranges::iterator range) {
  auto node = ranges_.extract(range);
  if (spare_nodes_.size() < max_spare_ranges) spare_nodes_.push_back(std::move(node));
}

}  // namespace baton
