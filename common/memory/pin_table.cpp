#include "common/memory/pin_table.h"

namespace baton {
namespace {

template <class Entry>
bool covers(const Entry& entry, const std::byte* host, std::size_t size) {
  return entry.first <= host && host + size <= entry.first + entry.second.size;
}

}  // namespace

PinTable::Pin PinTable::acquire(v2::Device& device, void* host, std::size_t size,
                                IfPageable if_pageable) {
  const auto* begin = static_cast<const std::byte*>(host);
  const std::lock_guard lock(mutex_);
  if (const auto found = first_overlap(begin, size); found != ranges_.end()) {
    if (found->second.device != &device || !covers(*found, begin, size))
      return {.partly_locked = true};
    ++found->second.users;
    return {found->second.view + (begin - found->first), found->first};
  }
  if (void* view = device.find_pinned(host, size)) return {static_cast<std::byte*>(view)};
  if (if_pageable == IfPageable::give_up) return {};
  const auto view = device.lock(host, size);
  if (!view) return {};
  insert(begin, {size, static_cast<std::byte*>(*view), &device, true});
  return {static_cast<std::byte*>(*view), begin};
}

void PinTable::release(const std::byte* lock) {
  const std::lock_guard guard(mutex_);
  drop_user(ranges_.find(lock));
}

Result<void*> PinTable::lock_for_program(v2::Device& device, void* host, std::size_t size) {
  const auto* begin = static_cast<const std::byte*>(host);
  const std::lock_guard lock(mutex_);
  if (const auto found = first_overlap(begin, size); found != ranges_.end()) {
    if (!covers(*found, begin, size))
      return fail("the {} bytes at {} overlap the {} bytes that are locked at {}", size, host,
                  found->second.size, static_cast<const void*>(found->first));
    ++found->second.users;
    ++found->second.program_users;
    return found->second.view + (begin - found->first);
  }
  void* pinned = device.find_pinned(host, size);
  void* view = pinned ? pinned : BATON_TRY(device.lock(host, size));
  insert(begin, {size, static_cast<std::byte*>(view), &device, pinned == nullptr, 1, 1});
  return view;
}

Result<> PinTable::unlock_for_program(const void* host) {
  const std::lock_guard lock(mutex_);
  const auto found = first_overlap(static_cast<const std::byte*>(host), 1);
  if (found == ranges_.end() || found->second.program_users == 0)
    return fail("the program has no lock at {}", host);
  --found->second.program_users;
  drop_user(found);
  return {};
}

PinTable::Ranges::iterator PinTable::first_overlap(const std::byte* host, std::size_t size) {
  const auto after = ranges_.upper_bound(host);
  if (after != ranges_.begin() && covers(*std::prev(after), host, 1)) return std::prev(after);
  return after != ranges_.end() && after->first < host + size ? after : ranges_.end();
}

void PinTable::insert(const std::byte* host, const Range& range) {
  if (spare_nodes_.empty()) {
    ranges_.emplace(host, range);
    return;
  }
  auto& node = spare_nodes_.back();
  node.key() = host;
  node.mapped() = range;
  ranges_.insert(std::move(node));
  spare_nodes_.pop_back();
}

void PinTable::drop_user(Ranges::iterator range) {
  if (--range->second.users > 0) return;
  if (range->second.locked_here) range->second.device->unlock(const_cast<std::byte*>(range->first));
  spare_nodes_.push_back(ranges_.extract(range));
}

}  // namespace baton
