#pragma once

// A checkpoint or a model whose rows are made as they are written, for tables that do not fit in
// memory.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <rowpool/io/checkpoints.hpp>
#include <rowpool/io/publish.hpp>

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
};

ROWPOOL_API status save_streamed(const std::filesystem::path& path,
                                 std::span<const streamed_table> tables, std::string_view optimizer,
                                 const training_step& step, metadata notes = {});

/// A table to publish.
struct published_table {
  std::string name;
  table_view shape;  ///< With its remapping. Its data is not read.
  /// Gives so many rows from `first` on in host memory, which last until it is called again.
  std::function<result<table_view>(std::int64_t first, std::int64_t count)> rows;
};

/// `features` are used unless the options have some.
ROWPOOL_API status publish_streamed(const any_executor& exec, const std::filesystem::path& path,
                                    std::span<const published_table> tables,
                                    std::vector<named_feature> features,
                                    const publish_options& options);

}  // namespace rowpool::io::detail
