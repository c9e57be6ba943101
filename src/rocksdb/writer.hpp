#pragma once

// A RocksDB store that is open for writing. Changes go straight into a database whose manifest is
// in memory, and a commit copies that manifest to the folder. Dropping changes is therefore closing
// the database, and opening it again from an earlier manifest.

#include <shared_mutex>

#include <rowpool/storage/detail/checks.hpp>

#include "src/rocksdb/database.hpp"
#include "src/rocksdb/process_hooks.hpp"
#include "src/support/disk/write_guard.hpp"

namespace rowpool::storage::detail::rocks {

class writer final : public row_store {
 public:
  writer(std::unique_ptr<locked_folder> folder, rocksdb::Options options, const manifest& last);
  writer(const writer&) = delete;
  writer& operator=(const writer&) = delete;
  ~writer() override;

  /// Opens the last commit. With `create`, first makes one of no rows in a blank folder.
  status start(bool create);

  [[nodiscard]] commit_info last_commit() const override;

 private:
  status read(std::span<const rows_to_read> batches) const override;
  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override;
  status write(const rows_to_write& batch) override;
  status remove(int table, std::span<const std::int64_t> ids) override;
  status persist(const training_step& step) override;
  result<std::shared_ptr<const row_reader>> freeze(const training_step& step) override;
  status set_savepoint() override;
  status roll_back() override;

  /// Returns `body(database)`, which runs without the mutex.
  template <class Body>
  std::invoke_result_t<Body, const database&> reading(const Body& body) const;
  /// Takes the mutex, and runs `body` as `guarded` does, with the database open.
  template <class Body>
  status change(const Body& body);

  // These need the mutex.

  /// Runs `body` unless the writer has stopped, and stops it if that fails or throws.
  template <class Body>
  status guarded(const Body& body);
  [[nodiscard]] status check_running() const { return guard_.check(*folder_->files()); }
  status create();
  status commit_changes(const training_step& step);
  /// Reads the last commit, and drops all since then or since the savepoint.
  status load() const;
  /// Reclaims space if it is short, which closes the database. All changes must be committed.
  status make_room() const;
  /// Opens the database, if it is closed.
  status resume() const;
  /// Closes the database with its changes kept, so that none of its threads meets a `fork`.
  void suspend();
  void close() const;
  void keep_only_needed() const;

  fork_detector opened_;
  std::unique_ptr<locked_folder> folder_;
  rocksdb::Options options_;

  mutable std::mutex mutex_;
  mutable std::shared_mutex
      readers_;  ///< Taken under `mutex_`, so that closing can wait for reads.
  mutable std::unique_ptr<database> rows_;
  mutable commit_info last_;
  mutable checkpoint committed_;
  mutable std::optional<checkpoint> savepoint_;  ///< If there were changes when it was set.
  mutable std::optional<version> suspended_;     ///< What a closed database resumes from.
  mutable bool has_changes_ = false;
  write_guard guard_;
  process_hooks hooks_;
};

}  // namespace rowpool::storage::detail::rocks
