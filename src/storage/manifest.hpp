#pragma once

// What a commit says. docs/store-format.md gives its bytes.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/storage/row_store.hpp>

namespace rowpool::storage::detail {

struct manifest {
  struct segment {
    std::int64_t number;
    std::int64_t bytes;  ///< That the commit covers.
  };

  storage::schema schema;
  commit_info commit{};
  // The rest is the file store's.
  std::uint64_t identity = 0;
  std::int64_t segment_bytes = 0;
  std::int64_t next_segment = 0;
  std::vector<segment> segments{};  ///< Oldest first.
};

ROWPOOL_API std::string encode(const manifest& contents);

/// Fails with `bad_file`.
ROWPOOL_API result<manifest> decode(std::string_view bytes);

}  // namespace rowpool::storage::detail
