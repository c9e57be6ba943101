#pragma once

// What a commit says. docs/store-format.md gives its bytes.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/storage/row_store.hpp>

namespace rowpool::storage::detail {

/// What a commit keeps beside the schema and the step.
struct commit_notes {
  /// Whether it began in format version 1. Its tables then never get an origin, which would change
  /// their unseen rows.
  bool predates_origins = false;
  /// For each table, how often its counts have been decayed. Empty for none yet.
  std::vector<std::int64_t> decays{};
};

struct manifest {
  struct segment {
    std::int64_t number;
    std::int64_t bytes;  ///< That the commit covers.
  };

  storage::schema schema;
  commit_info commit{};
  commit_notes notes{};
  // The rest is the file store's.
  std::uint64_t identity = 0;
  std::int64_t segment_bytes = 0;
  std::int64_t next_segment = 0;
  std::vector<segment> segments{};  ///< Oldest first.

  [[nodiscard]] std::vector<std::int64_t> segment_numbers() const;
};

ROWPOOL_API std::string encode(const manifest& contents);

/// Fails with `bad_file`.
ROWPOOL_API result<manifest> decode(std::string_view bytes);

}  // namespace rowpool::storage::detail
