#pragma once

#include <rowpool/storage.h>

#include <rowpool/storage.hpp>

#include "src/c/trainer.hpp"

struct rowpool_store {
  std::shared_ptr<rowpool::storage::row_store> rows;
};

struct rowpool_snapshot {
  explicit rowpool_snapshot(const rowpool::storage::snapshot& made)
      : rows(made), descriptor(made.descriptor()) {}

  rowpool::storage::snapshot rows;
  rowpool::result<std::string> descriptor;
};

namespace rowpool::c {

static_assert(ROWPOOL_UNSEEN_ERROR == static_cast<int>(storage::unseen_rows::error));

template <>
inline constexpr std::size_t first_size<rowpool_tier_args> = offsetof(rowpool_tier_args,
                                                                      host_cache_rows);
template <>
inline constexpr std::size_t first_size<rowpool_tier_statistics> = offsetof(rowpool_tier_statistics,
                                                                            host_hits);

template <>
inline constexpr std::size_t first_size<rowpool_stored_table> = offsetof(rowpool_stored_table,
                                                                         hashed);

cache::policy policy_of(std::int32_t policy);

/// Null if there is no such table.
inline const storage::table_spec* table_in(const storage::schema& tables, std::int32_t table) {
  return table >= 0 && table < std::ssize(tables.tables) ? tables.tables.data() + table : nullptr;
}

inline std::span<const std::int64_t> ids_of(const std::int64_t* ids, std::size_t count) {
  detail::check_array("ids", index_span(ids, static_cast<std::int64_t>(count))).throw_if_error();
  return {ids, count};
}

}  // namespace rowpool::c
