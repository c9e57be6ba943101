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

/// The file's 2-D tensors in name order, but for those of I32, I64 and BOOL, which hold ids or
/// masks.
ROWPOOL_API std::vector<std::string> table_names(const safetensors_file& file);

/// Views a table in place, for as long as `file` or a copy of it lives. The table is one that
/// `save_tables` wrote, or any 2-D tensor of F32, F16, BF16 or F8_E4M3. It refuses rows that have a
/// list of ids beside them, as a virtual table's snapshot has.
ROWPOOL_API result<table_view> view_table(const safetensors_file& file, std::string_view name);
result<table_view> view_table(const safetensors_file&& file, std::string_view name) = delete;

/// As `view_table`, but also takes rows with a list of ids. Row i of those belongs to the id in
/// entry i of the I64 tensor `NAME.ids`.
ROWPOOL_API result<table_view> view_stored_rows(const safetensors_file& file,
                                                std::string_view name);
result<table_view> view_stored_rows(const safetensors_file&& file, std::string_view name) = delete;

/// Reads what `view_table` would view into host memory, and no other tensor of the file.
ROWPOOL_API result<table> load_table(const std::filesystem::path& path, std::string_view name);

/// A table's rows in the order of its file.
struct stored_rows {
  table rows;
  std::vector<std::int64_t> ids;  ///< Of each row, if the file lists them.
};

/// Reads what `view_stored_rows` would view into host memory, with its ids.
ROWPOOL_API result<stored_rows> load_stored_rows(const std::filesystem::path& path,
                                                 std::string_view name);

}  // namespace rowpool::io
