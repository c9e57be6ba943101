// The writer of a file store, beside which reads go on.

#include <mutex>
#include <shared_mutex>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/journal.hpp>
#include <rowpool/storage/detail/store_access.hpp>

#include "src/storage/file/logs.hpp"

namespace rowpool::storage::detail {
namespace {

class writable_log final : public file_store {
 public:
  writable_log(locked_folder folder, const manifest& last, std::shared_ptr<batch_reader> reader,
               bool direct)
      : file_store(last.schema),
        reader_(std::move(reader)),
        direct_(direct),
        folder_(std::move(folder)),
        last_(last),
        journal_(last.schema) {
    store_access::keep_notes(*this, last);
  }

  /// Reads the log up to the savepoint or else the last commit, and drops the rest. After a
  /// rollback, the next call does this, under the mutex. The manifest is read again, since a commit
  /// that failed may yet have replaced it.
  status replay() const {
    ROWPOOL_TRY(folder_.settle());
    result<manifest> last = read_manifest(*folder_.files());
    ROWPOOL_TRY(last.status());
    last_ = std::move(*last);
    const manifest& end =
        savepoint_ && savepoint_->commit.number == last_.commit.number ? *savepoint_ : last_;
    result<catalog> rows = catalog_of(folder_.files(), end, direct_);
    ROWPOOL_TRY(rows.status());
    auto made =
        std::make_unique<log_writer>(folder_, readers_, traffic_, std::move(*rows), last_, direct_);
    ROWPOOL_TRY(made->recover(end));
    const std::lock_guard lock(readers_);
    log_ = std::move(made);
    shown_commit_ = last_.commit;
    return {};
  }

  [[nodiscard]] commit_info last_commit() const override {
    if (opened_.in_child()) {
      return shown_commit_;
    }
    // If this fails, the next call that can say so tries again.
    std::ignore = reading([](reader_lock& /*lock*/) { return status{}; });
    const std::lock_guard lock(readers_);
    return shown_commit_;
  }

  [[nodiscard]] file_store_statistics statistics() const override {
    file_store_statistics found;
    std::ignore = reading([&](reader_lock& lock) {
      found = statistics_of(schema(), log_->rows(), *reader_);
      lock.unlock();
      found.disk_bytes += folder_.reserved_bytes();
      return status{};
    });
    return found;
  }

  status verify() const override {
    ROWPOOL_TRY(check_not_inherited(opened_));
    const auto last =
        pinned_commit::take(*folder_.files(), [&] { return read_manifest(*folder_.files()); });
    return last ? verify_commit(folder_.files(), last->contents, direct_) : last.status();
  }

 private:
  using reader_lock = std::unique_lock<std::mutex>;

  /// Returns `body(lock)`, which may use the log's rows while it keeps the lock.
  template <class Body>
  std::invoke_result_t<Body, reader_lock&> reading(const Body& body) const {
    ROWPOOL_TRY(check_not_inherited(opened_));
    const std::shared_lock no_rollback(rolling_back_);
    reader_lock lock(readers_);
    if (!log_) {
      lock.unlock();
      ROWPOOL_TRY(with_log([](const log_writer& /*log*/) { return status{}; }));
      lock.lock();
    }
    return body(lock);
  }

  /// Written blocks never change, and `reads` keeps their files.
  status read(std::span<const rows_to_read> batches) const override {
    return reading([&](reader_lock& lock) {
      result<disk_reads> reads = locate(schema(), log_->rows(), log_.get(), batches);
      lock.unlock();
      traffic_.note_read(reads ? reads->wanted.size() : 0);
      return reads ? reader_->read(reads->wanted) : reads.status();
    });
  }

  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    return reading([&](reader_lock& lock) { return result(log_->rows().index(table).ids(&lock)); });
  }

  status write(const rows_to_write& batch) override {
    return change([&](log_writer& log) {
      journal_.note(batch);
      ROWPOOL_TRY(append_records(log, batch));
      return journal_.is_long() ? write_journal(log) : status{};
    });
  }

  status remove(int table, std::span<const std::int64_t> ids) override {
    return change([&](log_writer& log) {
      journal_.note(table, ids);
      ROWPOOL_TRY(append_erasures(log, table, ids));
      return journal_.is_long() ? write_journal(log) : status{};
    });
  }

  status persist(const training_step& step) override {
    return with_log([&](log_writer& log) { return commit_log(log, step); });
  }

  result<std::shared_ptr<const row_reader>> freeze(const training_step& step) override {
    return with_log([&](log_writer& log) -> result<std::shared_ptr<const row_reader>> {
      ROWPOOL_TRY(commit_log(log, step));
      const auto pins = pin_last_commit();
      ROWPOOL_TRY(pins.status());
      return frozen_commit(folder_.files(), {last_, *pins}, log.share_rows(), reader_, direct_);
    });
  }

  status set_savepoint() override {
    return change([&](log_writer& log) -> status {
      savepoint_.reset();
      if (log.has_changes()) {
        ROWPOOL_TRY(write_journal(log));
        result<manifest> end = log.sync();
        ROWPOOL_TRY(end.status());
        savepoint_ = std::move(*end);
      }
      return {};
    });
  }

  /// Replaying takes as long as opening, so it is left to a call that may never come.
  status roll_back() override {
    const std::lock_guard no_reads(rolling_back_);
    const std::lock_guard lock(mutex_);
    log_.reset();
    folder_.restart();
    return {};
  }

  /// Returns `body(log)`, under the mutex.
  template <class Body>
  std::invoke_result_t<Body, log_writer&> with_log(const Body& body) const {
    ROWPOOL_TRY(check_not_inherited(opened_));
    const std::lock_guard lock(mutex_);
    ROWPOOL_TRY(log_ ? status{} : replay());
    return body(*log_);
  }

  /// Returns `body(log)` under the mutex, as a guarded change.
  template <class Body>
  status change(const Body& body) {
    return with_log([&](log_writer& log) { return folder_.guarded([&] { return body(log); }); });
  }

  status append_records(log_writer& log, const rows_to_write& batch) const {
    const std::size_t bytes = to_size(spec_of(schema(), batch.table).record_bytes());
    for (std::size_t i = 0; i < batch.ids.size(); ++i) {
      ROWPOOL_TRY(log.append({batch.table, batch.ids[i], batch.records.subspan(i * bytes, bytes)}));
    }
    log.show();
    return {};
  }

  static status append_erasures(log_writer& log, int table, std::span<const std::int64_t> ids) {
    for (const std::int64_t id : ids) {
      ROWPOOL_TRY(log.rows().find(table, id) ? log.append({table, id, {}}) : status{});
    }
    log.show();
    return {};
  }

  status write_journal(log_writer& log) {
    journal_access own{[&](const rows_to_read& batch) {
                         result<disk_reads> reads = locate(schema(), log.rows(), &log, {&batch, 1});
                         return reads ? reader_->read(reads->wanted) : reads.status();
                       },
                       [&](const rows_to_write& batch) { return append_records(log, batch); },
                       [&](int table, std::span<const std::int64_t> ids) {
                         return append_erasures(log, table, ids);
                       },
                       0, folder_.free_bytes()};
    for (int t = 0; t < std::ssize(schema().tables); ++t) {
      own.rows += log.rows().index(t).size();
    }
    return journal_.write(own, first_mark(last_.identity, last_.commit));
  }

  status commit_log(log_writer& log, const training_step& step) {
    return folder_.guarded([&]() -> status {
      ROWPOOL_TRY(write_journal(log));
      store_access::stamp(*this, last_);
      const status committed = log.commit(step);
      const std::lock_guard lock(readers_);
      shown_commit_ = last_.commit;
      ROWPOOL_TRY(committed);
      journal_.committed();
      return {};
    });
  }

  /// Snapshots of the same segments share one descriptor.
  result<std::shared_ptr<const segment_pins>> pin_last_commit() {
    std::vector<std::int64_t> numbers = last_.segment_numbers();
    std::shared_ptr<const segment_pins> pins = numbers == pinned_ ? pins_.lock() : nullptr;
    if (!pins) {
      result<segment_pins> made = segment_pins::take(*folder_.files());
      ROWPOOL_TRY(made ? made->keep_only(numbers) : made.status());
      pins_ = pins = std::make_shared<const segment_pins>(std::move(*made));
      pinned_ = std::move(numbers);
    }
    return pins;
  }

  fork_detector opened_;
  std::shared_ptr<batch_reader> reader_;
  bool direct_;

  // The locks, in the order that they are taken.
  mutable std::shared_mutex rolling_back_;
  mutable std::mutex mutex_;    ///< Changes and commits take turns. Reads do not need it.
  mutable std::mutex readers_;  ///< Guards what reads see, and is never held for long.
  mutable pace traffic_;
  mutable commit_info shown_commit_;
  mutable locked_folder folder_;
  mutable manifest last_;
  journal journal_;
  std::optional<manifest> savepoint_;        ///< If there were uncommitted changes when it was set.
  mutable std::unique_ptr<log_writer> log_;  ///< Null after a rollback.
  std::weak_ptr<const segment_pins> pins_;   ///< Of the newest snapshot,
  std::vector<std::int64_t> pinned_;         ///< and the segments that it has.
};

}  // namespace

opened_store resume_writing(locked_folder folder, const manifest& last,
                            const file_store_options& options) {
  const std::shared_ptr<writable_log> made(
      new writable_log(std::move(folder), last, make_reader(last, options), options.direct_io),
      delete_in_parent());
  ROWPOOL_TRY(made->replay());
  return std::shared_ptr<file_store>(made);
}

}  // namespace rowpool::storage::detail
