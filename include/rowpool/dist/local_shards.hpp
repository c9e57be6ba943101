#pragma once

// The rows that one rank brings to sharded tables.

#include <memory>
#include <variant>
#include <vector>

#include <rowpool/storage/tiered.hpp>

namespace rowpool::dist {

/// A shard that is a table of the rank's row store, where its first row has id 0. An unseen row
/// follows from the store's seed and the row's place in the whole table.
struct stored_shard {
  int table = 0;
};

/// What a rank gives `make_sharded`, which copies it.
struct local_shards {
  /// One for each shard of this rank, in the order of all shards, and with its shape and format.
  /// Memory is borrowed, and is the executor's. For inference, give `trained_table::frozen`.
  std::vector<std::variant<trained_table, stored_shard>> rows{};
  /// The store of the stored shards, or null if there are none.
  std::shared_ptr<storage::row_store> store{};
  /// The cache of the stored shards. `batch_indices` bounds the ids that all ranks together send
  /// them in a batch.
  storage::tier_options tiers{};
};

}  // namespace rowpool::dist
