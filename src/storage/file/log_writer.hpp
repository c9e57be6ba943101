#pragma once

// Appends to the log, commits it, and reclaims its dead space.

#include "src/storage/file/appender.hpp"
#include "src/storage/file/catalog.hpp"
#include "src/storage/file/folder.hpp"

namespace rowpool::storage::detail {

/// Keeps the `catalog` and the `manifest` that it is given up to date. After an error it must not
/// be used again, except for `buffered`.
class log_writer {
 public:
  log_writer(locked_folder folder, catalog& rows, manifest& last, bool direct);

  /// Drops whatever came after the last commit.
  status recover();

  status append(const entry& given);
  status commit(const training_step& step);

  /// The entry at a location, if it cannot be read from its file yet.
  [[nodiscard]] const std::byte* buffered(catalog::location where) const {
    return tail_.current() != nullptr && where.slot == slot_ ? tail_.buffered(where.offset)
                                                             : nullptr;
  }

 private:
  status start_segment();
  status sync();
  status publish(const commit_info& commit);
  status reclaim(std::int64_t written);
  [[nodiscard]] std::optional<std::size_t> choose_victim(std::int64_t budget,
                                                         std::int64_t newest) const;
  status empty(std::size_t slot);

  locked_folder folder_;
  catalog& rows_;
  manifest& last_;
  bool direct_;
  std::int64_t next_segment_;
  std::int64_t committed_bytes_ = 0;
  std::size_t slot_ = 0;  ///< Of the tail's segment.
  appender tail_;
};

}  // namespace rowpool::storage::detail
