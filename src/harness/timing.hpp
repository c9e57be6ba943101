#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <vector>

namespace rowpool::bench {

template <class Run>
double seconds_of(const Run& run) {
  using clock = std::chrono::steady_clock;
  const clock::time_point start = clock::now();
  run();
  return std::chrono::duration<double>(clock::now() - start).count();
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// The median of `seconds_of_call(i)`, for each i below `iterations`.
template <class Run>
double median_seconds(int iterations, const Run& seconds_of_call) {
  std::vector<double> seconds(static_cast<std::size_t>(iterations));
  for (std::size_t i = 0; i < seconds.size(); ++i) {
    seconds[i] = seconds_of_call(i);
  }
  return median(std::move(seconds));
}

}  // namespace rowpool::bench
