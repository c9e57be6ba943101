#pragma once

// What every store refuses, and what it gives for the rows that it lacks.

#include <algorithm>
#include <span>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/storage/row_store.hpp>

namespace rowpool::storage::detail {

using namespace rowpool::detail;

ROWPOOL_API status check_schema(const schema& given);

/// Names the first difference.
ROWPOOL_API status check_same(const schema& stored, const schema& expected);

ROWPOOL_API status check_table_number(const schema& tables, int table);
status check_ids(const schema& tables, int table, std::span<const std::int64_t> ids);
ROWPOOL_API status check_step(const training_step& step);
ROWPOOL_API status check_writable(const row_store& store);
/// Refuses a writable store on disk in a child of `fork`, where it is still the parent's.
ROWPOOL_API status check_not_inherited(const fork_detector& opened);
ROWPOOL_API status check_optimizer_name(const schema& tables, std::string_view optimizer);

status unseen_error(const table_spec& table, std::int64_t id);
/// Fills the records whose `found` is 0, or refuses the first of them.
status fill_unseen(const schema& tables, const rows_to_read& batch, unseen_rows unseen);

/// The words in a page of a store's journal.
inline constexpr std::int64_t page_words = 64;

/// The table after a schema's last has the pages of the journal.
inline const table_spec& spec_of(const schema& tables, int table) {
  if (table == std::ssize(tables.tables)) [[unlikely]] {
    static const table_spec& pages =
        *new table_spec{.name = "the journal", .width = 2 * page_words};
    return pages;
  }
  return tables.tables.data()[table];
}

/// The number that decides a row's first values, and how its counts are rounded: its id in the
/// whole table.
inline std::uint64_t whole_id(const table_spec& table, std::int64_t id) {
  return static_cast<std::uint64_t>(id) +
         static_cast<std::uint64_t>(table.origin && !table.hashed ? table.origin->first_row : 0);
}

/// For the size of an index. A journal has few pages for its rows.
inline std::int64_t most_ids_of(const schema& tables, int table) {
  return table < std::ssize(tables.tables) ? spec_of(tables, table).rows.value_or(int64_max) : 0;
}

/// A table that is no shard is its own whole.
inline table_origin origin_of(const schema& tables, int table) {
  return spec_of(tables, table).origin.value_or(table_origin{table});
}

/// How many records to have in memory at once, when going through many.
inline std::size_t chunk_rows_of(const table_spec& table) {
  return to_size(
      std::min(ceil_div(std::int64_t{4} << 20, table.record_bytes()), std::int64_t{1} << 16));
}

}  // namespace rowpool::storage::detail
