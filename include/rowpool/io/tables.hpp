#pragma once

// docs/files.md describes how tables are stored.

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/io/safetensors.hpp>
#include <rowpool/tables/table.hpp>

namespace rowpool::io {

/// A table of a file. Owns no rows.
struct named_table {
  std::string name;
  table_view table;  ///< In host or device memory.
};

/// Writes tables with their layouts and remappings, atomically and in bounded memory.
ROWPOOL_API status save_tables(const std::filesystem::path& path,
                               std::span<const named_table> tables);

/// The names of the file's 2-D tensors, in order, but for those of I32, I64 and BOOL, which hold
/// ids or masks.
ROWPOOL_API std::vector<std::string> table_names(const safetensors_file& file);

/// Views a table in place, for as long as `file` or a copy of it lives. The table is one that
/// `save_tables` wrote, or any 2-D tensor of F32, F16, BF16 or F8_E4M3. It refuses rows that have a
/// list of ids beside them, as a virtual table's snapshot has.
ROWPOOL_API result<table_view> view_table(const safetensors_file& file, std::string_view name);
result<table_view> view_table(const safetensors_file&& file, std::string_view name) = delete;

/// Views a table in place, for as long as `file` or a copy of it lives. Unlike `view_table`, it
/// also takes rows with a list of ids: row i then belongs to the id in entry i of the I64 tensor
/// `NAME.ids`.
ROWPOOL_API result<table_view> view_stored_rows(const safetensors_file& file,
                                                std::string_view name);
result<table_view> view_stored_rows(const safetensors_file&& file, std::string_view name) = delete;

/// Copies one table into host memory, and reads no other tensor of the file. It takes the tables
/// that `view_stored_rows` takes. A list of ids becomes a remapping, so that a lookup reads
/// each id's own row, and takes any other id as pruned. Fails with `out_of_memory` if the copy does
/// not fit.
ROWPOOL_API result<table> load_table(const std::filesystem::path& path, std::string_view name);

/// A table's rows in the order of its file.
struct stored_rows {
  table rows;
  std::vector<std::int64_t> ids;  ///< The id of each row, if the file lists them.
};

/// Copies one table and its list of ids, if it has one, into host memory. It takes the tables that
/// `view_stored_rows` takes.
ROWPOOL_API result<stored_rows> load_stored_rows(const std::filesystem::path& path,
                                                 std::string_view name);

}  // namespace rowpool::io
