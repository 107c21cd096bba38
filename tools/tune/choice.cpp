#include "tools/tune/choice.h"

#include <algorithm>
#include <cmath>

namespace baton::tools {
namespace {

constexpr double least_gain = 1.05;

double loss_with_crossover(std::span<const RoutePair> sizes, std::size_t count) {
  double loss = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Timing& taken = i < count ? sizes[i].small_route : sizes[i].large_route;
    const Timing& other = i < count ? sizes[i].large_route : sizes[i].small_route;
    if (other.beats(taken)) loss += std::log(taken.median / other.median);
  }
  return loss;
}

}  // namespace

Timing Timing::of(std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t count = samples.size();
  return {samples[count / 4], samples[count / 2], samples[count - 1 - count / 4]};
}

bool Timing::beats(const Timing& other) const {
  return high < other.low && median * least_gain < other.median;
}

std::size_t choose_fastest(std::span<const Timing> timings, std::size_t default_index) {
  const auto fastest = std::ranges::min_element(timings, {}, &Timing::median);
  return fastest->beats(timings[default_index]) ? fastest - timings.begin() : default_index;
}

std::size_t choose_crossover(std::span<const RoutePair> sizes, std::size_t default_count) {
  const auto cost = [&](std::size_t count) {
    return std::pair(loss_with_crossover(sizes, count),
                     std::max(count, default_count) - std::min(count, default_count));
  };
  std::size_t best = default_count;
  for (std::size_t count = 0; count <= sizes.size(); ++count)
    if (cost(count) < cost(best)) best = count;
  return best;
}

}  // namespace baton::tools
