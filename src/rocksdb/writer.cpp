// A RocksDB store that is open for writing. Changes go straight into a database whose manifest is
// in memory, and a commit copies that manifest to the folder. Dropping changes is therefore closing
// the database, and opening it again from an earlier manifest.

#include <shared_mutex>

#include <rowpool/storage/detail/journal.hpp>
#include <rowpool/storage/detail/store_access.hpp>

#include "src/rocksdb/process_hooks.hpp"
#include "src/rocksdb/stores.hpp"
#include "src/support/catching.hpp"

namespace rowpool::storage::detail::rocks {
namespace {

std::int64_t available_bytes(const locked_folder& folder) {
  return folder.free_bytes() + folder.reserved_bytes();
}

/// A step writes no more than it reads. By default that is a file of 64 MiB and ten or so below it.
std::int64_t step_bytes(const checkpoint& commit) {
  return round_up(std::min(commit.bytes, std::int64_t{1} << 30), std::int64_t{64} << 10);
}

/// Whether the disk has been full, or is so nearly full that dead records should go now.
bool is_short_of_space(const locked_folder& folder, const checkpoint& commit) {
  return folder.was_disk_full() || available_bytes(folder) < 2 * step_bytes(commit);
}

status compact_in_steps(locked_folder& folder, database& rows, bool all) {
  for (bool more = true; more;) {
    const result<bool> merged = rows.compact_some();
    if (!merged || !*merged) {
      return merged.status();
    }
    const result<checkpoint> next = rows.capture();
    ROWPOOL_TRY(next ? folder.publish(next->state) : next.status());
    folder.keep_only(next->files);
    ROWPOOL_TRY(rows.discard_obsolete());
    more = all || is_short_of_space(folder, *next);
  }
  return {};
}

/// Compacts the last commit a few files at a time, publishing it after each step, until there is
/// space or nothing more to gain. No database may be open for writing.
///
/// RocksDB's own compactions cannot keep a store going on a disk that is nearly full: the files
/// that they replace stay until the next commit.
status reclaim(locked_folder& folder, rocksdb::Options options, const checkpoint& commit) {
  const bool was_full = folder.was_disk_full();
  folder.release_reserve();
  folder.keep_only(commit.files);
  ROWPOOL_TRY(folder.sweep());
  options.disable_auto_compactions = true;
  const database::opened rows =
      database::open(folder.files(), &folder, std::move(options), &commit.state);
  const status outcome = rows ? compact_in_steps(folder, **rows, was_full) : rows.status();
  // A step that does not fit leaves the commit as it was, and smaller changes may still fit.
  return is_disk_full(outcome) ? status{} : outcome;
}

class writer final : public row_store {
 public:
  writer(std::unique_ptr<locked_folder> folder, rocksdb::Options options, const manifest& last)
      : row_store(last.schema),
        folder_(std::move(folder)),
        options_(std::move(options)),
        journal_(last.schema),
        hooks_(
            mutex_, [this] { suspend(); }, [this] { close(); }) {
    store_access::keep_notes(*this, last);
  }

  writer(const writer&) = delete;
  writer& operator=(const writer&) = delete;

  ~writer() override {
    const std::lock_guard lock(mutex_);
    const bool is_commit_known = !folder_->is_stopped() && (rows_ || suspended_);
    close();
    if (is_commit_known && !process_hooks::is_exiting()) {
      // The next writer removes whatever this leaves.
      std::ignore = catching([&] {
        folder_->keep_only(committed_.files);
        return folder_->sweep();
      });
    }
  }

  /// Opens the last commit. With `create`, first makes one of no rows in a blank folder.
  status start(bool create) {
    const std::lock_guard lock(mutex_);
    return folder_->guarded([&] {
      ROWPOOL_TRY(create ? this->create() : status{});
      return resume();
    });
  }

  [[nodiscard]] commit_info last_commit() const override {
    if (opened_.in_child()) {
      return last_;
    }
    const std::lock_guard lock(mutex_);
    // If this fails, the next call that can say so tries again.
    std::ignore = folder_->is_stopped() || suspended_ ? status{} : resume();
    return last_;
  }

 private:
  status read(std::span<const rows_to_read> batches) const override {
    return reading([&](const database& rows) { return rows.read(schema(), batches); });
  }

  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    return reading([&](const database& rows) { return rows.list(table); });
  }

  status write(const rows_to_write& batch) override {
    return change([&] {
      has_changes_ = true;
      journal_.note(batch);
      ROWPOOL_TRY(rows_->write(schema(), batch));
      return journal_.is_long() ? write_journal() : status{};
    });
  }

  status remove(int table, std::span<const std::int64_t> ids) override {
    return change([&] {
      has_changes_ = true;
      journal_.note(table, ids);
      ROWPOOL_TRY(rows_->remove(table, ids));
      return journal_.is_long() ? write_journal() : status{};
    });
  }

  status persist(const training_step& step) override {
    return change([&] { return commit_changes(step); });
  }

  /// A snapshot that cannot be opened, say for want of a descriptor, does not stop the writer.
  result<std::shared_ptr<const row_reader>> freeze(const training_step& step) override {
    std::optional<result<std::shared_ptr<row_store>>> rows;
    const status committed = change([&] {
      ROWPOOL_TRY(commit_changes(step));
      rows.emplace(open_reader(folder_->files(), opening_lazily(options_)));
      return status{};
    });
    ROWPOOL_TRY(committed ? rows->status() : committed);
    return std::shared_ptr<const row_reader>(**rows);
  }

  status set_savepoint() override {
    return change([&] {
      savepoint_.reset();
      if (has_changes_) {
        ROWPOOL_TRY(write_journal());
        result<checkpoint> now = rows_->capture();
        ROWPOOL_TRY(now.status());
        savepoint_ = std::move(*now);
      }
      keep_only_needed();
      return status{};
    });
  }

  /// Opening again is left to a call that may never come.
  status roll_back() override {
    ROWPOOL_TRY(check_not_inherited(opened_));
    const std::lock_guard lock(mutex_);
    close();
    folder_->restart();
    return {};
  }

  /// Returns `body(database)`. Only a closed database makes it wait for the mutex.
  template <class Body>
  std::invoke_result_t<Body, const database&> reading(const Body& body) const {
    ROWPOOL_TRY(check_not_inherited(opened_));
    std::unique_lock turn(turnstile_);
    std::shared_lock open(readers_);
    turn.unlock();
    if (!rows_) {
      open.unlock();
      const std::lock_guard lock(mutex_);
      ROWPOOL_TRY(rows_ ? status{} : folder_->check_running());
      ROWPOOL_TRY(resume());
      open.lock();
    }
    return body(*rows_);
  }

  /// Takes the mutex, and runs `body` as a guarded change, with the database open.
  template <class Body>
  status change(const Body& body) {
    ROWPOOL_TRY(check_not_inherited(opened_));
    const std::lock_guard lock(mutex_);
    ROWPOOL_TRY(folder_->check_running());
    ROWPOOL_TRY(resume());
    return folder_->guarded(body);
  }

  // These need the mutex.

  status create() {
    ROWPOOL_TRY(folder_->begin_store());
    const database::opened rows =
        database::open(folder_->files(), folder_.get(), options_, nullptr);
    ROWPOOL_TRY(rows ? (*rows)->write_manifest({schema()}) : rows.status());
    const result<checkpoint> first = (*rows)->capture();
    return first ? folder_->finish_store(first->state) : first.status();
  }

  status write_journal() {
    const journal_access own{
        [&](const rows_to_read& batch) {
          return rows_->read(schema(), {&batch, 1});
        },
        [&](const rows_to_write& batch) { return rows_->write(schema(), batch); },
        [&](int table, std::span<const std::int64_t> ids) { return rows_->remove(table, ids); },
        rows_->estimated_rows(), folder_->free_bytes()};
    return journal_.write(own, first_mark(0, last_));
  }

  status commit_changes(const training_step& step) {
    ROWPOOL_TRY(write_journal());
    manifest next{{}, {last_.number + 1, step}};
    store_access::stamp(*this, next);
    ROWPOOL_TRY(rows_->write_manifest(next));
    result<checkpoint> now = rows_->capture();
    ROWPOOL_TRY(now ? folder_->publish(now->state) : now.status());
    journal_.committed();
    last_ = next.commit;
    committed_ = std::move(*now);
    savepoint_.reset();
    has_changes_ = false;
    keep_only_needed();
    ROWPOOL_TRY(rows_->discard_obsolete());
    return make_room();
  }

  /// Reads the last commit, and drops all since then or since the savepoint. The folder is read
  /// again, since a commit that failed may yet have replaced the last one.
  status load() const {
    result<stored_commit> found = probe(folder_->files(), options_);
    ROWPOOL_TRY(found.status());
    // Nothing may be removed on the word of a manifest whose renaming could yet be lost.
    ROWPOOL_TRY(folder_->drive().sync_folder(*folder_->files()));
    if (found->last.commit.number != last_.number) {
      savepoint_.reset();
    }
    last_ = found->last.commit;
    committed_ = std::move(found->contents);
    has_changes_ = savepoint_.has_value();
    keep_only_needed();
    ROWPOOL_TRY(folder_->sweep());
    suspended_ = savepoint_ ? savepoint_->state : committed_.state;
    return {};
  }

  /// Reclaims space if it is short, which closes the database. All changes must be committed.
  status make_room() const {
    if (is_short_of_space(*folder_, committed_)) {
      close();
      ROWPOOL_TRY(reclaim(*folder_, options_, committed_));
      ROWPOOL_TRY(load());
    }
    // The other half is for erasures, which are how a store that is all live gets room.
    folder_->refill_reserve(std::min(step_bytes(committed_), available_bytes(*folder_) / 2));
    return {};
  }

  /// Opens the database, if it is closed.
  status resume() const {
    if (rows_) {
      return {};
    }
    if (!suspended_) {
      ROWPOOL_TRY(load());
      ROWPOOL_TRY(has_changes_ ? status{} : make_room());
    }
    database::opened rows = database::open(folder_->files(), folder_.get(), options_, &*suspended_);
    ROWPOOL_TRY(rows.status());
    set_rows(std::move(*rows));
    suspended_.reset();
    keep_only_needed();
    return {};
  }

  /// Closes the database with its changes kept, so that none of its threads meets a `fork`. If the
  /// changes cannot be written, the writer stops, and its next call says why.
  void suspend() {
    if (!rows_) {
      return;
    }
    std::ignore = catching([&] {
      return folder_->guarded([&] {
        result<checkpoint> now = rows_->capture();
        ROWPOOL_TRY(now.status());
        close();
        suspended_ = std::move(now->state);
        return status{};
      });
    });
    if (rows_) {
      close();
    }
  }

  void set_rows(std::unique_ptr<database> rows) const {
    const std::lock_guard turn(turnstile_);
    const std::lock_guard no_reads(readers_);
    rows_ = std::move(rows);
  }

  void close() const {
    set_rows(nullptr);
    suspended_.reset();
  }

  void keep_only_needed() const {
    file_numbers needed = committed_.files;
    if (savepoint_) {
      needed.insert(needed.end(), savepoint_->files.begin(), savepoint_->files.end());
    }
    folder_->keep_only(needed);
  }

  fork_detector opened_;
  std::unique_ptr<locked_folder> folder_;
  rocksdb::Options options_;
  journal journal_;

  mutable std::mutex mutex_;
  /// Closing waits for the reads in progress, and lets no others in meanwhile.
  mutable std::mutex turnstile_;
  mutable std::shared_mutex readers_;
  mutable std::unique_ptr<database> rows_;
  mutable commit_info last_;
  mutable checkpoint committed_;
  mutable std::optional<checkpoint> savepoint_;  ///< If there were changes when it was set.
  mutable std::optional<version> suspended_;     ///< What a closed database resumes from.
  mutable bool has_changes_ = false;
  process_hooks hooks_;
};

result<manifest> first_or_last(const locked_folder& folder, bool is_blank, const schema& tables,
                               const rocksdb::Options& options) {
  const std::string path = folder.files()->path();
  if (is_blank ? !options.create_if_missing : options.error_if_exists) {
    return fail(errc::io_error, path,
                is_blank ? ": it is empty, and create_if_missing is false"
                         : ": it is not empty, and error_if_exists is true");
  }
  if (is_blank) {
    return manifest{tables};
  }
  result<stored_commit> found = probe(folder.files(), options);
  ROWPOOL_TRY(found ? about(check_same(found->last.schema, tables), path) : found.status());
  return std::move(found->last);
}

}  // namespace

opened_store open_writer(const std::shared_ptr<const directory>& files, const schema& tables,
                         const rocksdb::Options& options, std::shared_ptr<disk> drive) {
  auto lock = writer_lock::take(*files);
  ROWPOOL_TRY(lock.status());
  auto folder = std::make_unique<locked_folder>(files, std::move(*lock), std::move(drive));
  const result<bool> is_blank = folder->is_blank();
  ROWPOOL_TRY(is_blank.status());
  const result<manifest> last = first_or_last(*folder, *is_blank, tables, options);
  ROWPOOL_TRY(last.status());
  const std::shared_ptr<writer> made(new writer(std::move(folder), options, *last),
                                     delete_in_parent());
  ROWPOOL_TRY(made->start(*is_blank));
  return std::shared_ptr<row_store>(made);
}

}  // namespace rowpool::storage::detail::rocks
