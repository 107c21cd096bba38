// AddressMap against std::map.
#include "runtime/table/address_map.h"

#include <gtest/gtest.h>

#include <random>

namespace baton::test {
namespace {

TEST(AddressMap, FindsTheNeighboursThatATreeFinds) {
  constexpr unsigned seed = 1;
  constexpr std::uintptr_t addresses = 3000;
  std::mt19937 random(seed);
  AddressMap<std::uintptr_t> tested;
  std::map<std::uintptr_t, std::uintptr_t> tree;
  const auto key_of = [](const auto* element) { return element ? element->address : 0; };
  // It fills and empties in turn, so that leaves split and go.
  for (int step = 0; step < 120'000; ++step) {
    const std::uintptr_t address = 1 + random() % addresses;
    const bool is_filling = step / 30'000 % 2 == 0;
    if (is_filling && tree.emplace(address, step).second) tested.insert(address, step);
    if (!is_filling && tree.contains(address)) {
      ASSERT_EQ(tested.extract(address), tree.extract(address).mapped());
    }

    const std::uintptr_t asked = random() % (addresses + 2);
    const auto above = tree.upper_bound(asked);
    const auto found = tested.around(asked);
    ASSERT_EQ(key_of(found.above), above == tree.end() ? 0 : above->first) << "step " << step;
    ASSERT_EQ(key_of(found.at_or_below), above == tree.begin() ? 0 : std::prev(above)->first)
        << "step " << step;
  }
}

}  // namespace
}  // namespace baton::test
