#include "src/workload/tail_fit.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <rowpool/workload/config.hpp>

#include "src/support/random/ranks.hpp"

namespace rowpool::workload::detail {
namespace {

using rowpool::detail::exact_exp;
using rowpool::detail::exact_log;

/// Expected distinct ids in ever larger samples, each twice the one before.
using curve = std::vector<double>;

struct trial {
  fitted_tail tail;
  double loss;
};

/// The best trial between two bounds, by golden-section search.
template <class Try>
trial best_between(double low, double high, int steps, const Try& attempt) {
  constexpr double part = 0.381'966;
  double inner = low + part * (high - low);
  trial best = attempt(inner);
  for (int step = 0; step < steps; ++step) {
    const double mirrored = low + high - inner;
    const trial other = attempt(mirrored);
    double beaten = mirrored;
    if (other.loss < best.loss) {
      best = other;
      beaten = std::exchange(inner, mirrored);
    }
    (beaten < inner ? low : high) = beaten;
  }
  return best;
}

class fitter {
 public:
  fitter(std::span<const double> hitters, const ids_by_uses& tail) : hitters_(hitters) {
    for (const auto& [uses, ids] : tail) {
      uses_ += static_cast<double>(uses * ids);
    }
    for (int halvings = 0; halvings == 0 || std::ldexp(uses_, -halvings) >= least_sample;
         ++halvings) {
      const double share = std::ldexp(1.0, -halvings);
      double distinct = 0;
      for (const auto& [uses, ids] : tail) {
        const double missed =
            share < 1 ? exact_exp(static_cast<double>(uses) * exact_log(1 - share)) : 0;
        distinct += static_cast<double>(ids) * (1 - missed);
      }
      observed_.insert(observed_.begin(), distinct);
      smallest_sample_ = share * uses_;
    }
  }

  [[nodiscard]] trial best(std::int64_t rows) const {
    const auto with_q = [&](double log_q) {
      return best_between(0, std::sqrt(most_s), 16, [&](double root_s) {
        return attempt({exact_exp(log_q), std::max(root_s * root_s, uniform_exponent), rows});
      });
    };
    // The loss can have several dips along q, so a coarse scan comes first.
    const auto scanned = static_cast<int>(exact_log(static_cast<double>(rows))) + 3;
    trial found = with_q(-1);
    for (int log_q = 0; log_q < scanned; ++log_q) {
      found = std::min(found, with_q(log_q), by_loss);
    }
    const double centre = exact_log(found.tail.q);
    return std::min(found, best_between(centre - 1, centre + 1, 6, with_q), by_loss);
  }

  [[nodiscard]] bool fits_well(const fitted_tail& tail) const {
    const curve expected = curve_of(tail);
    return std::ranges::equal(expected, observed_, [](double model, double real) {
      return std::abs(model - real) <= tolerance * real + 1;
    });
  }

 private:
  static constexpr double least_sample = 8;
  /// Enough for a few thousand live ids in a table of billions.
  static constexpr double most_s = 12;
  static constexpr double tolerance = 0.03;

  static bool by_loss(const trial& a, const trial& b) { return a.loss < b.loss; }

  [[nodiscard]] curve curve_of(const fitted_tail& tail) const {
    curve expected(observed_.size());
    for (const rowpool::detail::rank_run& run :
         rowpool::detail::tail_runs({hitters_, tail.q, tail.s, tail.rows}, 0.2, smallest_sample_)) {
      const auto ids = static_cast<double>(run.count);
      const double draws = run.share / ids;
      double seen = draws < 1e-4 ? draws * (1 - draws / 2) : 1 - exact_exp(-draws);
      for (double& distinct : expected) {
        distinct += ids * seen;
        seen *= 2 - seen;
      }
    }
    return expected;
  }

  /// Relative errors in the distinct ids and in the repeats, which say more in small samples.
  [[nodiscard]] trial attempt(const fitted_tail& tail) const {
    constexpr double whole_weight = 20;
    constexpr double noise = 20;
    const curve expected = curve_of(tail);
    // Where the data cannot tell, a small q is the plainer account.
    double loss = 1e-7 * exact_log(1 + tail.q);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const double sample = std::ldexp(smallest_sample_, static_cast<int>(i));
      const double distinct = exact_log(expected[i] / observed_[i]);
      const double repeats =
          exact_log((sample - expected[i] + noise) / (sample - observed_[i] + noise));
      loss +=
          (i + 1 == expected.size() ? whole_weight : 1) * distinct * distinct + repeats * repeats;
    }
    return {tail, loss};
  }

  std::span<const double> hitters_;
  double uses_ = 0;
  double smallest_sample_ = 0;
  curve observed_;
};

}  // namespace

fitted_tail fit_tail(std::span<const double> hitters, const ids_by_uses& tail, std::int64_t rows,
                     bool may_grow) {
  const fitter data(hitters, tail);
  trial best = data.best(rows);
  while (may_grow && best.tail.rows < (std::int64_t{1} << 48) && !data.fits_well(best.tail)) {
    const trial larger = data.best(best.tail.rows + best.tail.rows / 4 + 1);
    if (larger.loss > 0.95 * best.loss) {
      break;
    }
    best = larger;
  }
  return best.tail;
}

}  // namespace rowpool::workload::detail
