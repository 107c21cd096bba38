// AddressMap against std::map.
#include "runtime/table/address_map.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace baton::test {
namespace {

TEST(AddressMap, FindsTheNeighboursThatATreeFinds) {
  constexpr unsigned seed = 1;
  constexpr std::uintptr_t addresses = 30'000;  // Enough for two levels of branches.
  std::mt19937 random(seed);
  AddressMap<std::uintptr_t> tested;
  std::map<std::uintptr_t, std::uintptr_t> tree;
  std::uintptr_t place = 0;
  const auto key_of = [](const auto* element) { return element ? element->address : 0; };
  // It fills and empties in turn, so that nodes split and go: at random, then in stretches, which
  // empty whole branches.
  constexpr int phase_steps = 150'000;
  for (int step = 0; step < 4 * phase_steps; ++step) {
    const bool is_filling = step / phase_steps % 2 == 0;
    if (step < 2 * phase_steps || step % 1000 == 0) place = random();
    const std::uintptr_t address = 1 + ++place % addresses;
    if (is_filling && tree.emplace(address, step).second) tested.insert(address, step);
    if (!is_filling && tree.erase(address)) tested.erase(address);

    const std::uintptr_t asked = random() % (addresses + 2);
    const auto above = tree.upper_bound(asked);
    const auto found = tested.around(asked);
    ASSERT_EQ(key_of(found.above), above == tree.end() ? 0 : above->first) << "step " << step;
    ASSERT_EQ(key_of(found.at_or_below), above == tree.begin() ? 0 : std::prev(above)->first)
        << "step " << step;
    if (found.above) {
      ASSERT_EQ(found.above->value, above->second) << "step " << step;
    }
  }

  for (const auto& [address, value] : tree) tested.erase(address);
  EXPECT_FALSE(tested.around(0).above);
  tested.insert(7, 8);
  EXPECT_EQ(tested.around(addresses).at_or_below->value, 8);
}

}  // namespace
}  // namespace baton::test
