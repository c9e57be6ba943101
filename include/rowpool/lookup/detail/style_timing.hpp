#pragma once

// Times the styles of prefetch against each other, and picks one.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <vector>

#include <rowpool/core/status.hpp>
#include <rowpool/lookup/detail/prefetch_style.hpp>

namespace rowpool::detail {

/// The seconds of each style's calls, in rounds of one call each.
using style_times = std::array<std::vector<double>, prefetch_style_names.size()>;

/// Another style must be clearly faster than the standard one: in most rounds, by a margin.
inline prefetch_style fastest_style(const style_times& times) {
  constexpr std::size_t least_rounds = 5;
  double best_ratio = 0.97;
  std::size_t best = 0;
  for (std::size_t style = 1; style < times.size(); ++style) {
    std::vector<double> ratios(std::min(times[style].size(), times[0].size()));
    for (std::size_t round = 0; round < ratios.size(); ++round) {
      ratios[round] = times[style][round] / std::max(times[0][round], 1e-9);
    }
    std::ranges::sort(ratios);
    if (ratios.size() >= least_rounds && ratios[ratios.size() / 2] < best_ratio &&
        ratios[ratios.size() * 2 / 3] < 1) {
      best_ratio = ratios[ratios.size() / 2];
      best = style;
    }
  }
  return static_cast<prefetch_style>(best);
}

/// Calls `run(style)`, which returns a `result` of seconds, until the time is up.
template <class Run>
result<style_times> time_styles(std::chrono::steady_clock::time_point until, const Run& run) {
  constexpr std::size_t most_rounds = 200;
  style_times times;
  const std::size_t styles = times.size();
  for (std::size_t call = 0;
       call < most_rounds * styles && std::chrono::steady_clock::now() < until; ++call) {
    // Each round starts one further, so that no style always inherits the same cache.
    const std::size_t style = (call + call / styles) % styles;
    const result<double> seconds = run(static_cast<prefetch_style>(style));
    ROWPOOL_TRY(seconds.status());
    times[style].push_back(*seconds);
  }
  return times;
}

}  // namespace rowpool::detail
