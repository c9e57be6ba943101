#pragma once

// Ids by popularity: heavy hitters and a Zipf tail, in memory that follows the logarithm of the
// rows.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "src/support/random/stream.hpp"

namespace rowpool::detail {

struct rank_curve {
  std::span<const double> heavy_hitters;
  double q;
  double s;
  std::int64_t rows;
};

/// Consecutive ranks that count as equally likely.
struct rank_run {
  std::int64_t first;
  std::int64_t count;
  double share;  ///< Of all of them.
};

/// Cuts the tail into runs over which the curve falls by at most about `step` of its height. Their
/// shares add up to `total`.
inline std::vector<rank_run> tail_runs(const rank_curve& curve, double step, double total) {
  std::vector<rank_run> runs;
  const double start = exact_log(static_cast<double>(curve.heavy_hitters.size()) + curve.q);
  double sum = 0;
  for (std::int64_t first = std::ssize(curve.heavy_hitters); first < curve.rows;) {
    const double place = static_cast<double>(first) + curve.q;
    const double wanted = std::clamp(place * step / std::max(curve.s, 1e-30), 1.0, 0x1p62);
    const std::int64_t count = std::min(static_cast<std::int64_t>(wanted), curve.rows - first);
    const double middle = place + static_cast<double>(count - 1) / 2;
    const double height = exact_exp(-curve.s * (exact_log(middle) - start));
    if (height < 1e-30 && !runs.empty()) {
      break;
    }
    sum += runs.emplace_back(rank_run{first, count, height * static_cast<double>(count)}).share;
    first += count;
  }
  for (rank_run& each : runs) {
    each.share *= total / sum;
  }
  return runs;
}

/// Draws a run by Walker's alias method, and then a rank in it. A rank's chance is within 0.4% of
/// the curve's. There must be a row.
class rank_sampler {
 public:
  explicit rank_sampler(const rank_curve& curve) {
    double total = 0;
    for (std::int64_t k = 0; k < std::min(curve.rows, std::ssize(curve.heavy_hitters)); ++k) {
      total += runs_.emplace_back(rank_run{k, 1, curve.heavy_hitters.data()[k]}).share;
    }
    for (const rank_run& each : tail_runs(curve, 1.0 / 128, std::max(1 - total, 0.0))) {
      total += runs_.emplace_back(each).share;
    }
    pair_runs(total);
  }

  std::int64_t operator()(random_stream& random) const {
    const std::uint64_t bits = random.next();
    const std::uint64_t picked = ((bits >> 32) * runs_.size()) >> 32;
    const alias& choice = aliases_[picked];
    // No branch, since this one would be a coin toss.
    const std::uint64_t stays = static_cast<std::uint32_t>(bits) < choice.threshold ? 1 : 0;
    const rank_run& run = runs_[choice.other + stays * (picked - choice.other)];
    return run.first + random.below(run.count);
  }

 private:
  struct alias {
    std::uint32_t threshold;
    std::uint32_t other;
  };

  /// Tops up each run that is below the mean from one that is above it.
  void pair_runs(double total) {
    std::vector<std::uint32_t> light;
    std::vector<std::uint32_t> heavy;
    for (std::uint32_t i = 0; i < runs_.size(); ++i) {
      double& share = runs_[i].share;
      share = total > 0 ? share * static_cast<double>(runs_.size()) / total : 1;
      (share < 1 ? light : heavy).push_back(i);
      aliases_.push_back({0, i});
    }
    while (!light.empty() && !heavy.empty()) {
      const double own = runs_[light.back()].share;
      aliases_[light.back()] = {static_cast<std::uint32_t>(std::max(own, 0.0) * 0x1p32),
                                heavy.back()};
      light.pop_back();
      runs_[heavy.back()].share -= 1 - own;
      if (runs_[heavy.back()].share < 1) {
        light.push_back(heavy.back());
        heavy.pop_back();
      }
    }
  }

  std::vector<rank_run> runs_;
  std::vector<alias> aliases_;
};

/// A permutation of the numbers below `rows` that takes no memory.
class rank_scatter {
 public:
  rank_scatter(std::int64_t rows, std::uint64_t key)
      : rows_(static_cast<std::uint64_t>(rows)),
        mask_(std::bit_ceil(rows_) - 1),
        shift_(std::popcount(mask_) / 2 + 1),
        key_(key) {}

  std::int64_t operator()(std::int64_t rank) const {
    // A round permutes the numbers up to the mask, so going on must come back below the rows.
    auto id = static_cast<std::uint64_t>(rank);
    do {
      id = (id * 0xBF58'476D'1CE4'E5B9U + key_) & mask_;
      id = ((id ^ (id >> shift_)) * 0x94D0'49BB'1331'11EBU) & mask_;
      id ^= id >> shift_;
    } while (id >= rows_);
    return static_cast<std::int64_t>(id);
  }

 private:
  std::uint64_t rows_;
  std::uint64_t mask_;
  int shift_;
  std::uint64_t key_;
};

}  // namespace rowpool::detail
