// Values in the order of their addresses.
//
// They lie in short sorted arrays under a tree. With a million values, a tree with a node for each
// would miss the cache at most steps of a search, and one array would be shifted at each change.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <vector>

namespace baton {

template <class Value>
class AddressMap {
 public:
  struct Element {
    std::uintptr_t address;
    Value value;
  };

  // The last element at or below an address, and the first above it. Either may be null. They are
  // valid until the next insertion or erasure.
  struct Neighbours {
    Element* at_or_below;
    Element* above;
  };

  AddressMap() { leaves_.try_emplace(0); }

  Neighbours around(std::uintptr_t address) {
    const auto leaf = leaf_for(address);
    Leaf& elements = leaf->second;
    const auto above = first_above(elements, address);
    Neighbours found = {above == elements.begin() ? nullptr : &above[-1],
                        above == elements.end() ? nullptr : &*above};
    if (leaves_.size() == 1) return found;
    if (!found.at_or_below && leaf != leaves_.begin())
      if (Leaf& lower = std::prev(leaf)->second; !lower.empty()) found.at_or_below = &lower.back();
    if (!found.above)
      if (const auto next = std::next(leaf); next != leaves_.end()) found.above = &next->second[0];
    return found;
  }

  // The address must be new.
  void insert(std::uintptr_t address, Value value) {
    Leaf& elements = leaf_for(address)->second;
    elements.insert(first_above(elements, address), {address, std::move(value)});
    if (elements.size() < max_leaf_size) return;
    const auto middle = elements.begin() + max_leaf_size / 2;
    Leaf& upper = leaves_[middle->address];
    upper.assign(std::make_move_iterator(middle), std::make_move_iterator(elements.end()));
    elements.erase(middle, elements.end());
  }

  // The address must be there.
  Value extract(std::uintptr_t address) {
    const auto leaf = leaf_for(address);
    Leaf& elements = leaf->second;
    const auto element = first_above(elements, address) - 1;
    Value value = std::move(element->value);
    elements.erase(element);
    if (elements.empty() && leaf != leaves_.begin()) leaves_.erase(leaf);
    return value;
  }

 private:
  using Leaf = std::vector<Element>;
  static constexpr std::size_t max_leaf_size = 64;

  auto leaf_for(std::uintptr_t address) {
    if (leaves_.size() == 1) return leaves_.begin();
    const auto leaf = std::prev(leaves_.upper_bound(address));
    // A search of the leaf would wait for one cache line after another.
    const Leaf& elements = leaf->second;
    for (std::size_t i = 0; i < elements.size(); i += 64 / sizeof(Element))
      __builtin_prefetch(&elements[i]);
    return leaf;
  }

  static auto first_above(Leaf& elements, std::uintptr_t address) {
    if (elements.empty() || elements.back().address <= address) return elements.end();
    return std::ranges::upper_bound(elements, address, {}, &Element::address);
  }

  std::pmr::unsynchronized_pool_resource node_memory_;  // Keeps the tree on few pages.

  // By the lowest address that each may hold. Only the first, which stays, is ever empty.
  std::pmr::map<std::uintptr_t, Leaf> leaves_{&node_memory_};
};

}  // namespace baton
