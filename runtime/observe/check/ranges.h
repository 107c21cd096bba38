// Ranges of addresses, and sets of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace baton::observe::check {

inline constexpr std::size_t page_bytes = 4096;

struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  static Range at(std::uintptr_t begin, std::size_t size) { return {begin, begin + size}; }
  static Range at(const void* begin, std::size_t size) {
    return at(reinterpret_cast<std::uintptr_t>(begin), size);
  }
  static Range page_of(std::uintptr_t address) { return at(address & -page_bytes, page_bytes); }

  void* pointer() const { return reinterpret_cast<void*>(begin); }
  bool empty() const { return begin >= end; }
  std::size_t size() const { return empty() ? 0 : end - begin; }
  bool contains(std::uintptr_t address) const { return address >= begin && address < end; }
  bool covers(Range other) const { return other.begin >= begin && other.end <= end; }
  Range within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  Range rounded_out(std::size_t unit) const { return {begin & -unit, (end + unit - 1) & -unit}; }
};

class RangeSet {
 public:
  bool empty() const { return ends_.empty(); }
  std::size_t run_count() const { return ends_.size(); }

  bool covers(Range range) const {
    const auto run = first_ending_after(range.begin);
    return run != ends_.end() && Range{run->first, run->second}.covers(range);
  }

  bool intersects(Range range) const {
    const auto run = first_ending_after(range.begin);
    return !range.empty() && run != ends_.end() && run->first < range.end;
  }

  // The parts of the set that lie in the range, in order. The visitor must not change the set.
  template <class Visitor>
  void for_each(Range range, Visitor visit) const {
    if (range.empty()) return;
    for (auto run = first_ending_after(range.begin); run != ends_.end() && run->first < range.end;
         ++run)
      visit(range.within({run->first, run->second}));
  }

  void insert(Range range) {
    if (range.empty() || covers(range)) return;
    for (auto run = first_ending_after(range.begin - 1);
         run != ends_.end() && run->first <= range.end; run = ends_.erase(run))
      range = {std::min(range.begin, run->first), std::max(range.end, run->second)};
    ends_.emplace(range.begin, range.end);
  }

  void erase(Range range) {
    if (range.empty()) return;
    for (auto run = first_ending_after(range.begin);
         run != ends_.end() && run->first < range.end;) {
      const Range old = {run->first, run->second};
      run = ends_.erase(run);
      if (old.begin < range.begin) ends_.emplace(old.begin, range.begin);
      if (old.end > range.end) ends_.emplace(range.end, old.end);
    }
  }

 private:
  using Ends = std::map<std::uintptr_t, std::uintptr_t>;

  Ends::const_iterator first_ending_after(std::uintptr_t address) const {
    const auto above = ends_.upper_bound(address);
    return above != ends_.begin() && std::prev(above)->second > address ? std::prev(above) : above;
  }

  Ends ends_;  // By their runs' beginnings. Runs never touch.
};

}  // namespace baton::observe::check
