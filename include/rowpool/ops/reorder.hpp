#pragma once

// Merges ranking requests into one batch: from [request][feature][ad] to [feature][request][ad].

#include <cstdint>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// The shape of the requests to merge. Owns nothing.
struct batched_ads {
  index_span batch_offsets{};  ///< The ads before each request, and then `ads`.
  std::int64_t ads = 0;
  std::int64_t features = 0;
  /// Whether the input has one bag for each request and feature, which each of its ads gets.
  bool broadcast = false;
  std::int64_t max_batch = 0;  ///< If given, each feature of the output is padded to so many bags.
};

/// Moves the bags' lengths. `out` has one for each feature and ad, and the type of `lengths`.
ROWPOOL_COMPILED status reorder_batched_ad_lengths(const any_executor& exec,
                                                   const batched_ads& batch, index_span lengths,
                                                   mutable_index_span out,
                                                   const options& options = {});

/// Moves the bags' ids, weights or rows. `out_offsets` is the complete sum of the reordered
/// lengths. Writes its last entry to `*options.size`.
ROWPOOL_COMPILED status reorder_batched_ad_indices(const any_executor& exec,
                                                   const batched_ads& batch, index_span offsets,
                                                   const any_view& values, index_span out_offsets,
                                                   const any_mutable_view& out,
                                                   const options& options = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/reorder.ipp>
#endif
