#pragma once

// Which tables share a cache, and how large that is.

#include <cstdint>
#include <vector>

#include <rowpool/storage/tiered.hpp>

namespace rowpool::storage::detail {

struct row_key {
  std::int64_t key;
  std::uint16_t space;

  bool operator==(const row_key&) const = default;
};

/// Tables whose records are alike, so that no row takes the room of a wider one. Either their ids
/// fit end to end in one space of keys, or they are virtual and each has a space of its own.
struct table_group {
  struct member {
    int table;
    std::int64_t first_key;
    std::uint16_t space;
  };

  table_spec record;  ///< Only its layout is that of all members, and whether it is virtual.
  std::vector<member> members;  ///< In the order of their keys or spaces.
  std::int64_t keys = 0;        ///< Saturating.
  std::int64_t cache_rows = 0;
  std::int64_t host_cache_rows = 0;
  std::int64_t pad_rows = 0;

  [[nodiscard]] const member& member_of(const row_key& row) const;
};

/// Divides the cache in proportion to the groups' rows.
result<std::vector<table_group>> group_tables(const schema& tables, const tier_options& options);

}  // namespace rowpool::storage::detail
