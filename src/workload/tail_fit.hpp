#pragma once

// Fits a Zipf tail to a rarefaction curve: the distinct ids in all the uses, in a random half of
// them, in a quarter, and so on. The curve ends at the count of unique rows, and its slope is the
// miss rate of an LRU cache of that many rows, so a replay that follows it keeps both.

#include <cstdint>
#include <span>

#include "src/workload/id_counts.hpp"

namespace rowpool::workload::detail {

struct fitted_tail {
  double q;
  double s;
  std::int64_t rows;
};

/// `tail` has the ids that are not hitters, and at least one. With `may_grow`, the result has the
/// fewest rows from `rows` up that fit well.
fitted_tail fit_tail(std::span<const double> hitters, const ids_by_uses& tail, std::int64_t rows,
                     bool may_grow);

}  // namespace rowpool::workload::detail
