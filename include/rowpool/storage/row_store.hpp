#pragma once

// Rows by table and id, wherever they are kept. All memory here is the host's. Any number of
// threads may call one store, and each call sees a record as some `put` left it.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <rowpool/core/status.hpp>
#include <rowpool/storage/schema.hpp>
#include <rowpool/train/optimizers.hpp>

namespace rowpool::storage {

namespace detail {
class store_lease;
struct store_access;
struct store_state;
}  // namespace detail

/// Rows of one table for `get` to fill. `records` has `record_bytes()` for each id. Owns nothing.
struct rows_to_read {
  int table = 0;
  std::span<const std::int64_t> ids{};
  std::span<std::byte> records{};
  std::span<std::uint8_t> found{};  ///< If given, receives 1 for each stored row and 0 for others.
};

/// Rows of one table for `put` to store. `records` has `record_bytes()` for each id. Owns nothing.
struct rows_to_write {
  int table = 0;
  std::span<const std::int64_t> ids{};  ///< Of a repeated id, the last record stays.
  std::span<const std::byte> records{};
  /// Promises that the rows are stored and that their values stay, so that deltas leave them out.
  bool keeps_values = false;
};

/// What a store remembers of its last commit.
struct commit_info {
  std::int64_t number = 0;  ///< The commits so far.
  training_step step{};
};

/// Reads rows by table and id: the part of a store that a snapshot has too. Any number of threads
/// may use it.
class ROWPOOL_API row_reader {
 public:
  explicit row_reader(storage::schema tables) : schema_(std::move(tables)) {}
  row_reader(const row_reader&) = delete;
  row_reader& operator=(const row_reader&) = delete;
  virtual ~row_reader() = default;

  /// The tables, and what their unseen rows are.
  [[nodiscard]] const storage::schema& schema() const { return schema_; }

  /// The number and the step of the last commit.
  [[nodiscard]] virtual commit_info last_commit() const = 0;

  /// Fills the records of all the batches, which are read together. An id outside its table is
  /// `index_out_of_range`. After an error the records are unspecified.
  status get(std::span<const rows_to_read> batches, unseen_rows unseen = unseen_rows::seeded) const;
  status get(const rows_to_read& batch, unseen_rows unseen = unseen_rows::seeded) const {
    return get(std::span(&batch, 1), unseen);
  }

  /// The ids that a table has stored, ascending.
  [[nodiscard]] result<std::vector<std::int64_t>> ids(int table) const;

  /// Reads all that is stored, and returns the first damage. A file store checks every byte of its
  /// last commit, dead records too.
  virtual status verify() const;

  /// Text with which another process can open a snapshot of a file store, while someone holds it.
  [[nodiscard]] virtual result<std::string> descriptor() const;

 private:
  friend struct detail::store_access;

  // A store of your own overrides these. Their arguments have been checked.

  /// Sets each `found`, which is always given, and fills the records of the rows that it finds.
  virtual status read(std::span<const rows_to_read> batches) const = 0;
  /// The ids that a table has stored, in any order.
  [[nodiscard]] virtual result<std::vector<std::int64_t>> list(int table) const = 0;

  storage::schema schema_;
  /// Only of the library's own stores. They keep a journal, and their `read` takes a batch with no
  /// `records`.
  std::optional<std::uint64_t> identity_;
};

/// Rows that can be changed and committed. Any number of threads may use it.
///
/// A call that refuses its arguments changes nothing. docs/storage.md says what each kind of store
/// promises of a commit. While tiered tables have uncommitted changes, the store refuses anyone
/// else's changes and commits.
class ROWPOOL_API row_store : public row_reader {
 public:
  explicit row_store(storage::schema tables);

  /// Whether the store refuses every change and commit.
  [[nodiscard]] virtual bool is_read_only() const { return false; }

  /// Moves a store that was opened read-only to the newest commit, and returns whether there was a
  /// newer one. Reads go on meanwhile, and each sees one commit. Its snapshots stay where they are,
  /// and its tiered tables follow from their next `prefetch`. After an error it has not moved.
  result<bool> refresh();

  /// Stores the records, which last from the next commit on.
  status put(const rows_to_write& batch);

  /// Removes rows, so that their ids are unseen again. An id need not be stored.
  status erase(int table, std::span<const std::int64_t> ids);

  /// Makes all changes so far last, along with `step`, or else with the step of the last commit.
  status commit(const training_step& step);
  status commit() { return commit(last_commit().step); }

  /// Commits as `commit` does, unless the store is read-only, and returns rows that no later call
  /// changes. They may outlive the store.
  result<std::shared_ptr<const row_reader>> snapshot(const training_step& step);
  result<std::shared_ptr<const row_reader>> snapshot() { return snapshot(last_commit().step); }

 private:
  friend class detail::store_lease;
  friend struct detail::store_access;

  // A store of your own overrides these, which get checked arguments.
  virtual status write(const rows_to_write& batch) = 0;
  virtual status remove(int table, std::span<const std::int64_t> ids) = 0;
  virtual status persist(const training_step& step) = 0;
  /// Commits and takes the snapshot with no change in between.
  virtual result<std::shared_ptr<const row_reader>> freeze(const training_step& step) = 0;

  // These two are optional. Without them, a store that tiered tables have left with uncommitted
  // rows takes no more changes or tables.

  /// Remembers the rows as they are now, until the next commit.
  virtual status set_savepoint() { return {}; }
  /// Drops all changes since the savepoint.
  virtual status roll_back();

  /// Optional too, for a read-only store: does what `refresh` says.
  virtual result<bool> advance();

  std::shared_ptr<detail::store_state> state_;
};

/// Makes an empty store in host memory. Its rows go with its last owner.
ROWPOOL_API result<std::shared_ptr<row_store>> make_memory_store(const schema& tables);

}  // namespace rowpool::storage
