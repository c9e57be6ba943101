#pragma once

// The file store: one commit that never changes, or a writer behind a mutex.

#include <mutex>
#include <shared_mutex>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/read_only.hpp>
#include <rowpool/storage/file_store.hpp>

#include "src/storage/file/batch_reader.hpp"
#include "src/storage/file/log_writer.hpp"
#include "src/support/disk/write_guard.hpp"

namespace rowpool::storage::detail {

/// Opens the store in `folder`, or makes it if `expected` is given.
ROWPOOL_API result<std::shared_ptr<file_store>> open_log_store(const fs::path& folder,
                                                               const schema* expected,
                                                               const file_store_options& options,
                                                               std::shared_ptr<disk> drive);

/// A store that is open read-only, or a snapshot. It needs no lock.
class committed_log final : public read_only<file_store> {
 public:
  committed_log(std::shared_ptr<const directory> folder, manifest commit,
                std::shared_ptr<const segment_pins> pins, catalog rows,
                std::shared_ptr<batch_reader> reader);

  [[nodiscard]] commit_info last_commit() const override { return commit_.commit; }
  [[nodiscard]] result<std::string> descriptor() const override;
  [[nodiscard]] file_store_statistics statistics() const override;

 private:
  status read(std::span<const rows_to_read> batches) const override;
  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    return rows_.index(table).ids();
  }

  std::shared_ptr<const directory> folder_;
  manifest commit_;
  std::shared_ptr<const segment_pins> pins_;
  catalog rows_;
  std::shared_ptr<batch_reader> reader_;
};

class writable_log final : public file_store {
 public:
  writable_log(locked_folder folder, const manifest& last, std::shared_ptr<batch_reader> reader,
               bool direct);

  /// Reads the log up to the savepoint or else the last commit, and drops the rest. After a
  /// rollback, the next call does this, under the mutex.
  status replay() const;

  [[nodiscard]] commit_info last_commit() const override;
  [[nodiscard]] file_store_statistics statistics() const override;

 private:
  struct replayed_log {
    replayed_log(locked_folder& folder, manifest& last, catalog replayed, bool direct)
        : rows(std::move(replayed)), writer(folder, rows, last, direct) {}

    catalog rows;
    log_writer writer;
    write_guard guard;
  };

  status read(std::span<const rows_to_read> batches) const override;
  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override;
  status write(const rows_to_write& batch) override;
  status remove(int table, std::span<const std::int64_t> ids) override;
  status persist(const training_step& step) override;
  result<std::shared_ptr<const row_reader>> freeze(const training_step& step) override;
  status set_savepoint() override;
  status roll_back() override;

  /// Returns `body(log)`, under the mutex.
  template <class Body>
  std::invoke_result_t<Body, replayed_log&> with_log(const Body& body) const;
  /// Runs `body` unless the writer has stopped, and stops it if that fails or throws.
  template <class Body>
  status change(replayed_log& log, const Body& body);
  status commit_log(replayed_log& log, const training_step& step);
  result<std::shared_ptr<const segment_pins>> pin_last_commit();

  fork_detector opened_;
  std::shared_ptr<batch_reader> reader_;
  bool direct_;

  /// Reads hold it without `mutex_`, so that a rollback can wait for them. It is taken first.
  mutable std::shared_mutex reading_;
  mutable std::mutex mutex_;
  mutable locked_folder folder_;
  mutable manifest last_;
  std::optional<manifest> savepoint_;  ///< If there were uncommitted changes when it was set.
  mutable std::unique_ptr<replayed_log> log_;  ///< Null after a rollback.
  std::weak_ptr<const segment_pins> pins_;     ///< Of the newest snapshot,
  std::vector<std::int64_t> pinned_;           ///< and the segments that it has.
};

}  // namespace rowpool::storage::detail
