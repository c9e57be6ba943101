#pragma once

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/block_sharding.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// The outputs of `block_bucketize_sparse_features`.
struct bucketized {
  /// Lengths [ranks][bags], and the ids and weights in that order. A bag's ids keep their order.
  mutable_sparse_data data{};
  /// These may be left out. Each needs an entry for each row of `data.values`.
  mutable_index_span positions{};            ///< Of each output id, in the bag that it came from.
  mutable_index_span unbucketize_permute{};  ///< Where each input id went.
  mutable_index_span ranks{};                ///< Of each input id.
};

/// Sends each id of bags [features][samples] to the rank that has its row. Writes the number of
/// input ids to `*options.size`.
ROWPOOL_COMPILED status block_bucketize_sparse_features(const any_executor& exec,
                                                        const block_sharding& sharding,
                                                        const sparse_data& in,
                                                        const bucketized& out,
                                                        const options& options = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/bucketize.ipp>
#endif
