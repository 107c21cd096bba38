// Values in the order of their addresses: a B+ tree.
//
// With a million values, a tree with a node for each would miss the cache at most steps of a
// search, and one array would be shifted at each change. Nodes split when they are full and go when
// they are empty; they are never merged.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory_resource>
#include <utility>

namespace baton {

template <class Value>
class AddressMap {
  template <class T>
  struct Keyed {
    std::uintptr_t address;
    T value;
  };

 public:
  using Element = Keyed<Value>;

  // The last element at or below an address, and the first above it. Either may be null. They are
  // valid until the next insertion or erasure.
  struct Neighbours {
    Element* at_or_below;
    Element* above;
  };

  AddressMap() = default;
  AddressMap(const AddressMap&) = delete;

  ~AddressMap() {
    for (Leaf* leaf = &leaf_for(0); leaf;) delete std::exchange(leaf, leaf->higher);
  }

  Neighbours around(std::uintptr_t address) {
    Leaf& leaf = leaf_for(address);
    Element* const above = leaf.first_above(address);
    return {above != leaf.begin() ? above - 1
            : leaf.lower          ? leaf.lower->end() - 1
                                  : nullptr,
            above != leaf.end() ? above
            : leaf.higher       ? leaf.higher->begin()
                                : nullptr};
  }

  // Starts to bring what lies around an address into the cache.
  void prefetch(std::uintptr_t address) { leaf_for(address); }

  // The address must be new.
  void insert(std::uintptr_t address, Value value) {
    Leaf& leaf = leaf_for(address);
    leaf.insert({address, value});
    if (leaf.size == Leaf::capacity) [[unlikely]]
      split(leaf, address);
  }

  // The address must be there.
  void erase(std::uintptr_t address) {
    Leaf& leaf = leaf_for(address);
    leaf.erase(leaf.first_above(address) - 1);
    if (leaf.size == 0 && height_ > 0) [[unlikely]]
      remove(leaf);
  }

 private:
  static constexpr std::size_t node_bytes = 1024;

  struct Branch;

  struct Node {
    Branch* parent = nullptr;
    std::size_t size = 0;
  };

  template <class T>
  struct Sorted : Node {
    static constexpr std::size_t capacity = node_bytes / sizeof(Keyed<T>);

    std::array<Keyed<T>, capacity> elements;

    Keyed<T>* begin() { return elements.data(); }
    Keyed<T>* end() { return begin() + this->size; }

    Keyed<T>* first_above(std::uintptr_t address) {
      if (this->size == 0 || end()[-1].address <= address) return end();
      return std::ranges::upper_bound(begin(), end(), address, {}, &Keyed<T>::address);
    }

    void insert(Keyed<T> element) {
      Keyed<T>* place = end();
      for (; place != begin() && place[-1].address > element.address; --place) *place = place[-1];
      *place = element;
      ++this->size;
    }

    void erase(Keyed<T>* element) {
      std::copy(element + 1, end(), element);
      --this->size;
    }

    void give_last(std::size_t count, Sorted& empty) {
      this->size -= count;
      empty.size = count;
      std::copy_n(end(), count, empty.begin());
    }
  };

  struct Leaf : Sorted<Value> {
    Leaf* lower = nullptr;
    Leaf* higher = nullptr;
  };

  // Each child goes by the lowest address that it may hold. The first takes all lower ones too, and
  // so goes by 0.
  struct Branch : Sorted<Node*> {};

  Leaf& leaf_for(std::uintptr_t address) {
    Node* node = root_;
    for (unsigned level = height_; level > 0; --level) {
      node = static_cast<Branch*>(node)->first_above(address)[-1].value;
      // A search of the node would wait for one cache line after another.
      const std::size_t bytes = level > 1 ? sizeof(Branch) : sizeof(Leaf);
      for (std::size_t offset = 0; offset < bytes; offset += 64)
        __builtin_prefetch(reinterpret_cast<std::byte*>(node) + offset);
    }
    return *static_cast<Leaf*>(node);
  }

  [[gnu::noinline]] void split(Leaf& leaf, std::uintptr_t latest) {
    Leaf& upper = *new Leaf;
    // Addresses that keep rising would leave every leaf half empty.
    const bool is_rising = !leaf.higher && leaf.end()[-1].address == latest;
    leaf.give_last(is_rising ? 1 : leaf.size / 2, upper);
    upper.lower = &leaf;
    upper.higher = std::exchange(leaf.higher, &upper);
    if (upper.higher) upper.higher->lower = &upper;
    add_sibling(leaf, {upper.begin()->address, &upper});
  }

  void add_sibling(Node& node, Keyed<Node*> sibling) {
    if (!node.parent) {
      root_ = node.parent = branches_.template new_object<Branch>();
      node.parent->insert({0, &node});
      ++height_;
    }
    Branch& parent = *node.parent;
    sibling.value->parent = &parent;
    parent.insert(sibling);
    if (parent.size < Branch::capacity) return;
    Branch& upper = *branches_.template new_object<Branch>();
    parent.give_last(parent.size / 2, upper);
    for (const auto& child : upper) child.value->parent = &upper;
    add_sibling(parent, {std::exchange(upper.begin()->address, 0), &upper});
  }

  [[gnu::noinline]] void remove(Leaf& leaf) {
    if (leaf.lower) leaf.lower->higher = leaf.higher;
    if (leaf.higher) leaf.higher->lower = leaf.lower;
    leave_parent(leaf);
    delete &leaf;
    // A root that is a branch always has two children, so no leaf but the last is ever empty.
    for (; height_ > 0 && root_->size == 1; --height_) {
      auto* const old_root = static_cast<Branch*>(root_);
      root_ = old_root->begin()->value;
      root_->parent = nullptr;
      branches_.delete_object(old_root);
    }
  }

  void leave_parent(Node& node) {
    Branch& parent = *node.parent;
    parent.erase(std::ranges::find(parent, &node, &Keyed<Node*>::value));
    parent.begin()->address = 0;
    if (parent.size > 0) return;
    leave_parent(parent);
    branches_.delete_object(&parent);
  }

  // Every search passes through the branches, so they are kept together on few pages.
  std::pmr::unsynchronized_pool_resource branch_memory_;
  std::pmr::polymorphic_allocator<> branches_ = &branch_memory_;

  Node* root_ = new Leaf;
  unsigned height_ = 0;  // Of branches above each leaf.
};

}  // namespace baton
