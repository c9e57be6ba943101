#pragma once

#include <cstdint>

#include <rowpool/core/index_span.hpp>

namespace rowpool::ops {

/// How the rows of each feature's table are divided among ranks. Arrays have an entry for each
/// feature.
struct block_sharding {
  std::int64_t ranks = 1;
  /// The rows in a block. Ids beyond all blocks are dealt round, and with 0 all ids are.
  index_span block_sizes{};
  index_span total_blocks{};  ///< Multiples of `ranks`. Left out, there is one for each rank.
  /// For uneven blocks, [features][ranks + 1]: where each rank's rows start, from 0, and the last's
  /// end.
  index_span bounds{};
  index_span batch_sizes{};  ///< For a variable batch, the bags of each feature.
  /// Whether ids stay as they are, instead of becoming local to their rank. The array overrides.
  bool keep_ids = false;
  index_span keep_ids_by_feature{};
};

}  // namespace rowpool::ops
