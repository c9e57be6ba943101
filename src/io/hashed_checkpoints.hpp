#pragma once

// What a checkpoint does for a hashed table, and for a record of changes.

#include <deque>
#include <vector>

#include <rowpool/io/checkpoints.hpp>

#include "src/io/any_memory.hpp"
#include "src/io/file_reader.hpp"
#include "src/io/format.hpp"

namespace rowpool::io::detail {

/// Lists that tensors borrow until they are written.
using kept_lists = std::deque<std::vector<std::int64_t>>;

/// As a virtual table's snapshot has them: its ids, ascending, and their rows and state.
status add_hashed(const named_trained_table& given, any_memory& memory, kept_lists& lists,
                  std::vector<strided_tensor>& tensors, metadata& notes);

/// A saved table that fits a hashed one. Its arrays are in the reader's file.
struct saved_hashed {
  const named_trained_table* to;
  std::vector<std::int64_t> ids;
  table_view weights;
  const std::byte* state;
};

/// Replaces all of the table's ids.
status load_hashed(const file_reader& reader, any_memory& memory, const saved_hashed& saved);

inline strided_tensor list_tensor(const std::string& name,
                                  const std::vector<std::int64_t>& values) {
  return {{name, "I64", {std::ssize(values)}, std::as_bytes(std::span(values))}};
}

/// A 1-D tensor of I64, which is empty if it is missing.
result<std::vector<std::int64_t>> read_list(const file_reader& reader, const std::string& name);

}  // namespace rowpool::io::detail
