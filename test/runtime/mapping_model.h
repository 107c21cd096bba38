// OpenMP 5.2's mapping rules for one buffer on one device, written as plainly as they can be.
#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <vector>

#include "runtime/program/abi.h"

namespace baton::test {

// A byte's value, or `undefined`, which spreads to whatever is computed or copied from it.
using Value = std::int16_t;
inline constexpr Value undefined = -1;
using Values = std::vector<Value>;

struct Section {
  std::size_t begin;
  std::size_t end;
  std::uint64_t type = 0;

  bool has(std::uint64_t bits) const { return type & bits; }
  bool overlaps(const Section& other) const { return begin < other.end && other.begin < end; }
};

class MappingModel {
 public:
  struct Mapped {
    Section range;
    int count = 0;
    int hold_count = 0;
  };

  explicit MappingModel(Values& host) : host_(host), device_(host.size(), undefined) {}

  const std::list<Mapped>& mapped() const { return mapped_; }
  Values& device() { return device_; }

  // Each section lies inside one mapping or apart from all.
  void enter(const std::vector<Section>& sections) {
    std::vector<Section> created;
    for (Section section : sections) {
      if (find(section)) continue;
      std::erase_if(created, [&](const Section& other) {
        if (!section.overlaps(other)) return false;
        section = {std::min(section.begin, other.begin), std::max(section.end, other.end)};
        return true;
      });
      created.push_back(section);
    }
    for (const Section& range : created) {
      mapped_.push_back({range});
      std::fill(&device_[range.begin], device_.data() + range.end, undefined);
    }
    for (const Section& section : sections)
      if (section.has(abi::map::to) && (is_unused(*find(section)) || section.has(abi::map::always)))
        copy(section, host_, device_);
    move_counts(sections, +1);
  }

  void exit(const std::vector<Section>& sections) {
    move_counts(sections, -1);
    for (const Section& section : sections)
      if (Mapped* mapping = find(section); mapping && section.has(abi::map::remove))
        mapping->count = 0;
    for (const Section& section : sections)
      if (const Mapped* mapping = find(section);
          mapping && section.has(abi::map::from) &&
          (is_unused(*mapping) || section.has(abi::map::always)))
        copy(section, device_, host_);
    mapped_.remove_if(is_unused);
  }

  void update(const std::vector<Section>& sections) {
    for (const Section& section : sections)
      if (find(section) && section.has(abi::map::to)) copy(section, host_, device_);
    for (const Section& section : sections)
      if (find(section) && section.has(abi::map::from)) copy(section, device_, host_);
  }

  Mapped* find(const Section& section) {
    for (Mapped& mapping : mapped_)
      if (mapping.range.overlaps(section)) return &mapping;
    return nullptr;
  }

 private:
  static bool is_unused(const Mapped& mapping) { return mapping.count + mapping.hold_count == 0; }

  static void copy(const Section& section, const Values& from, Values& to) {
    std::copy(&from[section.begin], from.data() + section.end, &to[section.begin]);
  }

  // A count moves once, however many sections name it.
  void move_counts(const std::vector<Section>& sections, int step) {
    for (Mapped& mapping : mapped_) {
      const auto is_named = [&](bool holds) {
        return std::ranges::any_of(sections, [&](const Section& section) {
          return mapping.range.overlaps(section) && section.has(abi::map::hold) == holds;
        });
      };
      if (is_named(false)) mapping.count = std::max(mapping.count + step, 0);
      if (is_named(true)) mapping.hold_count = std::max(mapping.hold_count + step, 0);
    }
  }

  Values& host_;
  Values device_;
  std::list<Mapped> mapped_;
};

}  // namespace baton::test
