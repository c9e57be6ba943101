#pragma once

// Seeded values and ids, for the benchmarks that need no whole workload.

#include <cstdint>

#include "src/support/random/ranks.hpp"

namespace rowpool::bench {

using detail::random_stream;

/// Draws rank k, from 1, in proportion to k^-exponent. Hot ids are scattered.
class id_sampler {
 public:
  id_sampler(std::int64_t ids, double exponent) : rank_({{}, 1, exponent, ids}), scatter_(ids, 1) {}

  std::int64_t operator()(random_stream& random) const { return scatter_(rank_(random)); }

 private:
  detail::rank_sampler rank_;
  detail::rank_scatter scatter_;
};

}  // namespace rowpool::bench
