#pragma once

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// Which features share their ids.
struct id_spaces {
  /// Id i of feature f has the key `hash_size_cumsum[f] + i`. Features that share a table share
  /// that base. A last entry is above all keys.
  index_span hash_size_cumsum{};
  /// From 0 to the number of features. Two entries in a row bound a group of features, whose keys
  /// must be below the next group's base.
  index_span hash_size_offsets{};
};

/// The outputs of `jagged_unique_indices`.
struct unique_indices {
  /// As many as the input has. A group's distinct ids are dealt evenly to its bags.
  mutable_index_span lengths{};
  mutable_index_span offsets{};
  mutable_index_span indices{};  ///< The distinct ids, in the order of their keys.
  mutable_index_span reverse{};  ///< Where each given id is in those, or -1 if it is in no bag.
};

/// Finds the distinct ids of bags [features][samples]. Writes their number to `*options.size`.
ROWPOOL_COMPILED status jagged_unique_indices(const any_executor& exec, const id_spaces& spaces,
                                              index_span offsets, index_span indices,
                                              const unique_indices& out,
                                              const options& options = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/unique.ipp>
#endif
