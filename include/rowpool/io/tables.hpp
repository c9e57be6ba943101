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

/// The names of the file's 2-D tensors, in order, but for those that hold ids, masks or another's
/// scales, and those of a GGUF type that is no row format. In a file from `tensor_file::map`, the
/// tensors `A.shard_0.B`, `A.shard_1.B` and so on are the one table `A.B`.
ROWPOOL_API std::vector<std::string> table_names(const tensor_file& file);

/// The names of all tensors that hold a table's rows, scales, biases and remapping.
ROWPOOL_API std::vector<std::string> table_tensors(const tensor_file& file, std::string_view name);

/// Views a table in place, for as long as `file` or a copy of it lives. The table is one that
/// `save_tables` wrote, a 2-D tensor of floats or of GGUF's blocks, or codes with their scales in
/// other tensors. It refuses rows that have a list of ids beside them, as a virtual table's
/// snapshot has, and a table that is cut into shards.
ROWPOOL_API result<table_view> view_table(const tensor_file& file, std::string_view name);
result<table_view> view_table(const tensor_file&& file, std::string_view name) = delete;

/// Views a table in place, for as long as `file` or a copy of it lives. Unlike `view_table`, it
/// also takes rows with a list of ids: row i then belongs to the id in entry i of the I64 tensor
/// `NAME.ids`.
ROWPOOL_API result<table_view> view_stored_rows(const tensor_file& file, std::string_view name);
result<table_view> view_stored_rows(const tensor_file&& file, std::string_view name) = delete;

/// Views each shard of a table, in the order of their rows. A table that is not cut has one.
ROWPOOL_API result<std::vector<table_view>> view_table_parts(const tensor_file& file,
                                                             std::string_view name);
result<std::vector<table_view>> view_table_parts(const tensor_file&& file,
                                                 std::string_view name) = delete;

/// Copies one table into host memory, and reads no other tensor. It takes the paths that
/// `tensor_file::map` takes, and joins a table's shards. A list of ids becomes a remapping, so that
/// a lookup reads each id's own row, and takes any other id as pruned. Fails with `out_of_memory`
/// if the copy does not fit.
ROWPOOL_API result<table> load_table(const std::filesystem::path& path, std::string_view name);

/// A table's rows in the order of its file.
struct stored_rows {
  table rows;
  std::vector<std::int64_t> ids;  ///< The id of each row, if the file lists them.
};

/// Copies one table and its list of ids, if it has one, into host memory. It takes the tables that
/// `load_table` takes.
ROWPOOL_API result<stored_rows> load_stored_rows(const std::filesystem::path& path,
                                                 std::string_view name);

}  // namespace rowpool::io
