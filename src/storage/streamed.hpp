#pragma once

#include <rowpool/storage/snapshot.hpp>

#include "src/io/streamed.hpp"

namespace rowpool::storage::detail {

struct snapshot_access {
  /// One table, for a checkpoint that reads it as it is written.
  ROWPOOL_API static result<io::detail::streamed_table> stream(const snapshot& from, int table);
};

}  // namespace rowpool::storage::detail
