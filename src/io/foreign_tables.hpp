#pragma once

// Tables that other programs wrote, and that only their types, shapes and names describe.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/io/tensor_file.hpp>

namespace rowpool::io::detail {

class file_reader;

/// Null if there is none. It fails if an index names the tensor and its file cannot be read.
result<const tensor*> find_readable(const tensor_file& file, std::string_view name);

/// A name with a component such as `shard_7`, which makes its tensor a part of a table.
struct part_name {
  std::string table;  ///< Without that component.
  std::int64_t number;

  static std::optional<part_name> of(std::string_view name);
};

/// The tensors of a table's rows, in order: its own, or its parts. Empty if there is no such table.
result<std::vector<const tensor*>> find_parts(const tensor_file& file, std::string_view table);

/// Whether it is a matrix, or one of blocks, in a type that could hold rows.
bool may_be_table(const tensor_file& file, const tensor& rows);

/// The names of those of the file's tensors that hold the scales of `rows`.
std::vector<std::string> scale_names(const tensor_file& file, const tensor& rows);

/// Whether a tensor of this name could hold another's scales or ids.
bool may_accompany(std::string_view name);

/// Where a part's rows lie among its table's, for scales that all parts share.
struct part_place {
  std::int64_t first_row;
  std::int64_t all_rows;
};

/// `reader`, if given, spares it from touching the mapping.
result<table_view> view_foreign(const tensor_file& file, const tensor& rows,
                                const part_place& place, const file_reader* reader);

/// Checks and views the parts of a table of either kind.
result<std::vector<table_view>> view_parts(const tensor_file& file, std::string_view name,
                                           const file_reader* reader);

}  // namespace rowpool::io::detail
