#include "runtime/observe/check/section.h"

#include <cstring>

#include "common/base/once.h"
#include "runtime/observe/check/host_memory.h"

namespace baton::observe::check {
namespace {

// The pattern goes by the address. A page of it, and a word more, serves every alignment.
constexpr auto pattern_words = [] {
  std::array<std::uint32_t, page_bytes / sizeof unset_pattern + 1> words{};
  words.fill(unset_pattern);
  return words;
}();

const std::byte* pattern_for(std::uintptr_t address) {
  return reinterpret_cast<const std::byte*>(pattern_words.data()) + address % sizeof unset_pattern;
}

}  // namespace

void Section::mirror(Range range, const void* values) {
  if (!last_copied_) last_copied_ = std::make_unique_for_overwrite<std::byte[]>(bytes.size());
  std::memcpy(last_copied(range.begin), values, range.size());
  mirrored.insert(range);
}

void Section::forget_contents() {
  last_copied_.reset();
  given = mirrored = {};
  pages = {};
  pointees = {};
}

void Section::fill_with_pattern(Range range) const {
  for (std::uintptr_t at = range.begin; at < range.end; at += page_bytes)
    std::memcpy(view(at), pattern_for(at), std::min(page_bytes, range.end - at));
}

bool Section::holds_pattern(Range range) const {
  for (std::uintptr_t at = range.begin; at < range.end; at += page_bytes)
    if (std::memcmp(view(at), pattern_for(at), std::min(page_bytes, range.end - at)) != 0)
      return false;
  return true;
}

// A kernel may by chance write a byte or two of the pattern, but seldom a word.
bool Section::is_unset(Range range) const {
  if (role == Role::internal || range.empty() || given.intersects(range)) return false;
  if (range.size() < sizeof unset_pattern && is_written) return false;
  return holds_pattern(range.rounded_out(sizeof unset_pattern).within(bytes));
}

bool Section::is_stale(Range range) const {
  std::array<std::byte, 64> on_host{};
  const std::size_t size = range.size();
  return size > 0 && size <= on_host.size() && mirrored.covers(range) &&
         std::memcmp(view(range.begin), last_copied(range.begin), size) == 0 &&
         try_read_host(Range::at(host_address(range.begin), size), on_host.data()) &&
         std::memcmp(on_host.data(), last_copied(range.begin), size) != 0;
}

std::shared_ptr<Section> Sections::around(std::uintptr_t address) const {
  const auto above = by_address_.upper_bound(address);
  if (above == by_address_.begin()) return nullptr;
  const auto& section = std::prev(above)->second;
  return section->reserved.contains(address) ? section : nullptr;
}

Sections& sections() {
  return made_once([] { return new Sections; });
}

}  // namespace baton::observe::check
