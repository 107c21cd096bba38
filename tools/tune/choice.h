// Chooses a setting's value from times, and keeps the default where they are within noise. Pure.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace baton::tools {

// The quartiles of repeated measurements, in microseconds.
struct Timing {
  double low = 0;
  double median = 0;
  double high = 0;

  // There must be a sample.
  static Timing of(std::vector<double> samples);

  // Whether this is faster beyond noise: the quartiles lie apart, and the medians by 5%.
  bool beats(const Timing& other) const;
};

// The index of the fastest, if it beats the default's.
std::size_t choose_fastest(std::span<const Timing> timings, std::size_t default_index);

// Two routes at one size: the one for small copies, and the one for large ones.
struct RoutePair {
  Timing small_route;
  Timing large_route;
};

// How many of the sizes, which rise, should take the route for small copies. It is the number that
// loses the least time in proportion, and of several such the nearest to the default.
std::size_t choose_crossover(std::span<const RoutePair> sizes, std::size_t default_count);

}  // namespace baton::tools
