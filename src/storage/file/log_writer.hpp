#pragma once

// Appends to the log, commits it, and reclaims its dead space.

#include <rowpool/storage/detail/checks.hpp>

#include "src/storage/file/appender.hpp"
#include "src/storage/file/catalog.hpp"

namespace rowpool::storage::detail {

/// Keeps its `catalog`, and the `manifest` that it is given, up to date. After an error it must not
/// be used again, except for `rows` and `buffered`. Other threads may use those two under
/// `readers`, which it never holds while it waits for the disk.
class log_writer {
 public:
  log_writer(locked_folder& folder, std::mutex& readers, const pace& traffic, catalog rows,
             manifest& last, bool direct);

  /// Drops whatever the files have beyond `end`, which the catalog was replayed from.
  status recover(const manifest& end);

  /// The catalog has an entry after the next `show`, if not before.
  status append(const entry& given);
  void show();
  status commit(const training_step& step);

  [[nodiscard]] bool has_changes() const { return has_changes_; }
  /// Syncs the log, and returns the manifest that would cover all of it.
  result<manifest> sync();

  [[nodiscard]] const catalog& rows() const { return rows_; }
  [[nodiscard]] catalog share_rows() { return rows_.share(); }

  /// The entry at a location, if it cannot be read from its file yet.
  [[nodiscard]] const std::byte* buffered(catalog::location where) const {
    return rows_.at(where.slot).file.get() == tail_.current() ? tail_.buffered(where.offset)
                                                              : nullptr;
  }

 private:
  status write(const entry& given);
  status start_segment();
  status sync_tail();
  status add_summaries(std::size_t slot);
  status publish(const commit_info& commit);

  void fit_segments_to_disk();
  [[nodiscard]] std::int64_t publishing_bytes() const;
  [[nodiscard]] std::int64_t reclaiming_bytes() const;
  [[nodiscard]] std::int64_t reserve_bytes() const;
  bool make_room();
  void refill_reserve();

  status reclaim(bool short_of_space);
  [[nodiscard]] std::optional<std::size_t> choose_victim(std::int64_t budget,
                                                         std::int64_t newest) const;
  status empty(std::size_t slot);

  locked_folder& folder_;
  std::mutex& readers_;
  const pace& traffic_;
  catalog rows_;
  std::vector<listed_entry> unshown_;
  manifest& last_;
  bool direct_;
  bool has_reserve_ = false;
  bool has_changes_ = false;
  std::int64_t segment_limit_ = 0;
  std::int64_t next_segment_ = 0;
  std::int64_t committed_bytes_ = 0;
  std::int64_t last_written_ = 0;  ///< For the last commit.
  std::size_t slot_ = 0;           ///< Of the tail's segment.
  appender tail_;
};

}  // namespace rowpool::storage::detail
