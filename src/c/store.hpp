#pragma once

#include <rowpool/storage.h>

#include <rowpool/storage.hpp>

#include "src/c/trainer.hpp"

struct rowpool_store {
  std::shared_ptr<rowpool::storage::row_store> rows;
};

namespace rowpool::c {

static_assert(ROWPOOL_UNSEEN_ERROR == static_cast<int>(storage::unseen_rows::error));

/// Null if there is no such table.
inline const storage::table_spec* table_in(const storage::schema& tables, std::int32_t table) {
  return table >= 0 && table < std::ssize(tables.tables) ? tables.tables.data() + table : nullptr;
}

inline result<std::span<const std::int64_t>> ids_of(const std::int64_t* ids, std::size_t count) {
  ROWPOOL_TRY(detail::check_array("ids", index_span(ids, static_cast<std::int64_t>(count))));
  return std::span(ids, count);
}

/// Gives the caller a handle to a new snapshot.
status hand_over(const result<storage::snapshot>& made, rowpool_snapshot** snapshot);

}  // namespace rowpool::c
