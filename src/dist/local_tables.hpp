#pragma once

// A rank's shards, as two lookups: of those in memory, and of those behind a cache.

#include <array>
#include <optional>
#include <vector>

#include <rowpool/dist/detail/update_rule.hpp>
#include <rowpool/dist/local_shards.hpp>
#include <rowpool/storage/tiered.hpp>

#include "src/dist/topology.hpp"

namespace rowpool::dist::detail {

enum placement : std::uint8_t { in_memory, in_tiers };
inline constexpr std::array placements{in_memory, in_tiers};

struct own_shard {
  int number;  ///< Among all shards.
  placement where;
  int table;  ///< Of the trainer, or of the store.
  bool frozen;
  row_format format;
  std::int64_t state_columns;
};

struct local_tables {
  static result<local_tables> make(const topology& all, int rank, const local_shards& own,
                                   const device& on);

  [[nodiscard]] const trainer& tables(placement where) const {
    return where == in_memory ? memory : tiers->model();
  }
  [[nodiscard]] const trained_table& rows_of(const own_shard& each) const {
    return memory.tables()[to_size(each.table)];
  }
  [[nodiscard]] bool trains(placement where) const;

  /// The number of the shard that a table of the trainer or of the store is.
  [[nodiscard]] int shard_in(placement where, int table) const;

  /// Tells the store where its tables lie in the whole ones, so that an unseen row is the same
  /// under any sharding. Comes once all ranks have agreed, since a refused call changes no store.
  void bind_origins(const topology& all) const;

  /// Refuses stored shards that cannot take changes by this optimizer.
  [[nodiscard]] status check_store(std::string_view optimizer) const;

  /// Refuses shards whose state is not this optimizer's.
  [[nodiscard]] status check_state(const topology& all, std::string_view optimizer,
                                   state_layout state) const;

  /// Refuses all that an update would, so that no rank starts one that another cannot.
  [[nodiscard]] status check_update(const topology& all, const update_rule& rule,
                                    const training_step& step) const;

  std::vector<own_shard> shards;
  /// Which of the rank's pieces are each lookup's features.
  std::array<std::vector<std::int64_t>, 2> pieces;
  trainer memory;
  std::shared_ptr<storage::row_store> store;
  std::optional<storage::tiered_tables> tiers;
};

}  // namespace rowpool::dist::detail
