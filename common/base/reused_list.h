// A list of plain values that is filled and emptied for every construct.
//
// Emptying keeps its memory, so that filling it again allocates nothing, unless one unusually long
// use has made it large. Unlike std::vector, it grows in a call that is not given the new element,
// which lets the compiler build that element in place.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

namespace baton {

template <class Element>
class ReusedList {
  static_assert(std::is_trivially_destructible_v<Element>);

 public:
  ReusedList() = default;
  ReusedList(const ReusedList& other) { append(other); }
  ReusedList& operator=(const ReusedList&) = delete;

  Element* begin() { return memory_.get(); }
  Element* end() { return end_; }
  const Element* begin() const { return memory_.get(); }
  const Element* end() const { return end_; }
  std::size_t size() const { return end() - begin(); }
  bool empty() const { return end() == begin(); }
  Element& operator[](std::size_t index) { return begin()[index]; }
  const Element& operator[](std::size_t index) const { return begin()[index]; }
  Element& back() { return end_[-1]; }

  // After this, the list does not move until it holds more than that.
  void reserve(std::size_t count) {
    if (count > capacity()) [[unlikely]]
      reallocate(count);
  }

  Element& push_back(Element element) {
    if (end_ == memory_end_) [[unlikely]]
      reallocate(std::max<std::size_t>(2 * size(), 8));
    return *end_++ = element;
  }

  Element pop_back() { return *--end_; }

  void append(const auto& elements) {
    for (const Element& element : elements) push_back(element);
  }

  void clear() {
    end_ = begin();
    if (is_large_) [[unlikely]]
      reallocate(0);
  }

 private:
  static constexpr std::size_t max_kept_bytes = std::size_t{256} * 1024;

  std::size_t capacity() const { return memory_end_ - begin(); }

  [[gnu::cold, gnu::noinline]] void reallocate(std::size_t count) {
    auto memory = std::make_unique_for_overwrite<Element[]>(count);
    end_ = std::copy(begin(), end(), memory.get());
    memory_end_ = memory.get() + count;
    memory_ = std::move(memory);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the elements may well be pointers.
    is_large_ = count > max_kept_bytes / sizeof(Element);
  }

  std::unique_ptr<Element[]> memory_;
  Element* end_ = nullptr;
  Element* memory_end_ = nullptr;
  bool is_large_ = false;
};

}  // namespace baton
