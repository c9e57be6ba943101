#pragma once

// Which rows each commit has changed. The log of change_log.hpp is kept in the store itself, as the
// records of a table that its schema does not show, so it is committed, checked and reclaimed with
// the rows. docs/store-format.md gives its pages.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include <rowpool/core/detail/epoch.hpp>
#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/tables/detail/change_log.hpp>

namespace rowpool::storage::detail {

/// A store's own calls, for one who holds its lock.
struct journal_access {
  std::function<status(const rows_to_read&)> read;
  std::function<status(const rows_to_write&)> write;
  std::function<status(int table, std::span<const std::int64_t> ids)> remove;
  std::int64_t rows;  ///< About how many it has.
  std::int64_t spare_bytes;
};

/// The mark of a commit that has no journal, as those of format version 1 do not.
ROWPOOL_API change_mark first_mark(std::uint64_t identity, const commit_info& commit);

/// A writer's part. Its calls come under the lock that orders the store's changes and commits.
class ROWPOOL_API journal {
 public:
  explicit journal(const schema& tables) : changed_(tables.tables.size()) {}

  /// Comes before a change. One that is then rolled back only makes a delta repeat some rows.
  void note(int table, std::span<const std::int64_t> ids);
  void note(const rows_to_write& batch) {
    note(batch.table, batch.keeps_values ? batch.ids.first(0) : batch.ids);
  }

  /// Whether the notes take so much memory that they are to be written before the commit.
  [[nodiscard]] bool is_long() const { return noted_ >= std::int64_t{1} << 18; }
  [[nodiscard]] bool is_empty() const { return noted_ == 0; }

  /// Comes just before a commit, and before a savepoint, so that a rollback drops no page of a
  /// change that it keeps. `first` is the mark of the last commit if that has no journal.
  status write(const journal_access& store, const change_mark& first);
  void committed() { is_known_to_exist_ = true; }

 private:
  std::vector<std::vector<std::int64_t>> changed_;
  std::int64_t noted_ = 0;
  writer_epoch epoch_;
  bool is_known_to_exist_ = false;
};

/// These are for a commit that does not change, of one of the library's own stores.
result<change_mark> mark_of(const row_reader& commit);
result<std::vector<std::vector<std::int64_t>>> changes_of(const row_reader& commit,
                                                          const change_mark& since);

/// For each id, whether any store has it.
result<std::vector<std::uint8_t>> find_stored(const row_reader& store, int table,
                                              std::span<const std::int64_t> ids);

}  // namespace rowpool::storage::detail
