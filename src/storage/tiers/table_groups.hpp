#pragma once

// Which tables share a cache, and how large that is.

#include <cstdint>
#include <vector>

#include <rowpool/storage/tiered.hpp>

namespace rowpool::storage::detail {

/// Tables whose records are alike, and whose ids fit end to end in one space of keys. So no row
/// takes the room of a wider one, and a virtual table is alone.
struct table_group {
  struct member {
    int table;
    std::int64_t first_key;
  };

  table_spec record;            ///< Only its layout is that of all members.
  std::vector<member> members;  ///< In the order of their keys.
  std::int64_t keys = 0;        ///< Saturating.
  std::int64_t cache_rows = 0;
  std::int64_t pad_rows = 0;

  [[nodiscard]] const member& member_of(std::int64_t key) const;
};

/// Divides the cache in proportion to the groups' rows.
result<std::vector<table_group>> group_tables(const schema& tables, const tier_options& options);

}  // namespace rowpool::storage::detail
