// A set of addresses, kept as disjoint ranges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace baton::sim {

class RangeSet {
 public:
  struct Range {
    uint64_t begin;
    uint64_t end;
  };

  void clear() { begin_by_end_.clear(); }

  void insert(Range range) {
    auto next = begin_by_end_.lower_bound(range.begin);
    while (next != begin_by_end_.end() && next->second <= range.end) {
      range = {std::min(range.begin, next->second), std::max(range.end, next->first)};
      next = begin_by_end_.erase(next);
    }
    begin_by_end_.emplace(range.end, range.begin);
  }

  bool intersects(Range range) const {
    const auto next = begin_by_end_.upper_bound(range.begin);
    return next != begin_by_end_.end() && next->second < range.end;
  }

  // The widest range in the set around an address that is in it.
  Range range_around(uint64_t address) const {
    const auto next = begin_by_end_.upper_bound(address);
    return {next->second, next->first};
  }

  // The widest range outside the set around an address that is outside it.
  Range gap_around(uint64_t address) const {
    const auto next = begin_by_end_.upper_bound(address);
    return {next == begin_by_end_.begin() ? 0 : std::prev(next)->first,
            next == begin_by_end_.end() ? UINT64_MAX : next->second};
  }

 private:
  std::map<uint64_t, uint64_t> begin_by_end_;
};

}  // namespace baton::sim
