#pragma once

// A checkpoint whose rows are made as they are written, for tables that do not fit in
// memory.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <rowpool/io/checkpoints.hpp>

namespace rowpool::io::detail {

/// Fills `to` with whole rows from `first` on, without padding.
using row_maker = std::function<status(std::int64_t first, std::span<std::byte> to)>;

/// A tensor of one dimension, with `columns` values for each row of its table.
struct streamed_part {
  std::string suffix;
  std::string dtype;
  std::int64_t columns;
  row_maker make;
};

struct streamed_table {
  std::string name;
  table_view shape;  ///< With no data, and its scales inside its rows.
  row_maker weights;
  std::vector<streamed_part> parts;
  std::vector<std::int64_t> changes{};  ///< From `log_of`.
};

/// Waits for a table's updates, and returns its log of changes. That is empty if it keeps none.
ROWPOOL_API result<std::vector<std::int64_t>> log_of(const trained_table& table);
/// Has a table that keeps a log go on from a saved one. With none that makes sense, it starts anew.
ROWPOOL_API status restart_log(const trained_table& table, std::vector<std::int64_t> saved);

ROWPOOL_API status save_streamed(const std::filesystem::path& path,
                                 std::span<const streamed_table> tables, std::string_view optimizer,
                                 const training_step& step, metadata notes = {});

}  // namespace rowpool::io::detail
