// Lists that are filled again and again.
#pragma once

#include <vector>

namespace baton {

// Empties the lists. Each keeps its memory, so that filling it again allocates nothing, unless one
// unusually long use has made it large.
template <class... Elements>
void clear_for_reuse(std::vector<Elements>&... lists) {
  constexpr std::size_t max_kept_bytes = std::size_t{256} * 1024;
  const auto clear = []<class Element>(std::vector<Element>& list) {
    if (list.empty()) return;
    list.clear();
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the elements may well be pointers.
    if (list.capacity() > max_kept_bytes / sizeof(Element)) [[unlikely]]
      std::vector<Element>().swap(list);
  };
  (clear(lists), ...);
}

}  // namespace baton
