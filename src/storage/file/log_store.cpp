#include "src/storage/file/log_store.hpp"

#include <mutex>
#include <random>
#include <shared_mutex>

#include <rowpool/storage/detail/follower.hpp>
#include <rowpool/storage/detail/journal.hpp>
#include <rowpool/storage/detail/store_access.hpp>

#include "src/storage/file/batch_reader.hpp"
#include "src/storage/file/log_writer.hpp"

namespace rowpool::storage {
namespace detail {
namespace {

using opened_store = result<std::shared_ptr<file_store>>;
using shared_folder = std::shared_ptr<const directory>;

constexpr std::int64_t usual_segment_bytes = std::int64_t{256} << 20;

/// The records that must come from the disk, with the segments that they are in.
struct disk_reads {
  std::vector<wanted_record> wanted;
  std::vector<std::shared_ptr<const segment>> segments;
};

/// Says which rows are stored, and copies those that `writer` has not written yet.
result<disk_reads> locate(const schema& tables, const catalog& rows, const log_writer* writer,
                          std::span<const rows_to_read> batches) {
  disk_reads reads{{}, std::vector<std::shared_ptr<const segment>>(rows.slots())};
  status outcome;
  for (const rows_to_read& batch : batches) {
    const std::size_t bytes = to_size(spec_of(tables, batch.table).record_bytes());
    for_each_id(rows.index(batch.table), batch.ids, [&](std::size_t i) {
      const auto where = rows.find(batch.table, batch.ids[i]);
      batch.found[i] = where ? 1 : 0;
      if (!where || !outcome || batch.records.empty()) {
        return;
      }
      std::shared_ptr<const segment>& source = reads.segments[where->slot];
      if (!source) {
        source = rows.at(where->slot).file;
      }
      const std::span<std::byte> record = batch.records.subspan(i * bytes, bytes);
      if (const std::byte* buffered = writer != nullptr ? writer->buffered(*where) : nullptr) {
        outcome = source->extract(buffered, where->offset, batch.ids[i], record);
      } else {
        reads.wanted.push_back({source.get(), where->offset, batch.ids[i], record});
      }
    });
  }
  ROWPOOL_TRY(outcome);
  return reads;
}

file_store_statistics statistics_of(const schema& tables, const catalog& rows,
                                    const batch_reader& reader) {
  file_store_statistics found{.live_bytes = rows.entry_bytes(tables.tables.size()),
                              .disk_bytes = rows.total(&catalog::listing::bytes)};
  found.journal_bytes = rows.entry_bytes(tables.tables.size() + 1) - found.live_bytes;
  for (int t = 0; t < std::ssize(tables.tables); ++t) {
    found.rows += rows.index(t).size();
    found.index_bytes += rows.index(t).bytes();
  }
  if (const std::vector<std::size_t> slots = rows.oldest_first(); !slots.empty()) {
    const auto oldest = rows.at(slots[0]).file->contents().open();
    found.direct_io = oldest && (*oldest)->is_direct();
  }
  found.io_uring = found.direct_io && reader.uses_io_uring();
  return found;
}

result<catalog> catalog_of(const shared_folder& folder, const manifest& commit, bool direct) {
  catalog rows(commit.schema, commit.segment_bytes);
  ROWPOOL_TRY(rows.advance(folder, commit, direct));
  return rows;
}

status verify_commit(const shared_folder& folder, const manifest& commit, bool direct) {
  for (const manifest::segment& each : commit.segments) {
    ROWPOOL_TRY(
        segment(folder, each.number, commit.identity, direct).verify(commit.schema, each.bytes));
  }
  return {};
}

/// A commit whose segments no writer removes.
struct pinned_commit {
  /// Every segment is pinned while `choose` runs.
  static result<pinned_commit> take(const directory& folder,
                                    const std::function<result<manifest>()>& choose) {
    result<segment_pins> pins = segment_pins::take(folder);
    ROWPOOL_TRY(pins.status());
    result<manifest> commit = choose();
    ROWPOOL_TRY(commit ? pins->keep_only(commit->segment_numbers()) : commit.status());
    return pinned_commit{std::move(*commit),
                         std::make_shared<const segment_pins>(std::move(*pins))};
  }

  manifest contents;
  std::shared_ptr<const segment_pins> pins;
};

/// One commit, which never changes and so needs no lock.
class committed_log final : public read_only<file_store> {
 public:
  committed_log(shared_folder folder, pinned_commit commit, catalog rows,
                std::shared_ptr<batch_reader> reader, bool direct)
      : read_only(commit.contents.schema),
        folder_(std::move(folder)),
        commit_(std::move(commit.contents)),
        pins_(std::move(commit.pins)),
        rows_(std::move(rows)),
        reader_(std::move(reader)),
        direct_(direct) {
    store_access::keep_notes(*this, commit_);
  }

  /// Null if the store has no newer commit.
  [[nodiscard]] result<std::shared_ptr<committed_log>> newer() const {
    auto last = pinned_commit::take(*folder_, [&] { return read_manifest(*folder_); });
    ROWPOOL_TRY(last.status());
    const manifest& next = last->contents;
    if (next.identity != commit_.identity || next.commit.number < commit_.commit.number) {
      return fail(errc::io_error, folder_->path().string(),
                  ": it now holds another store, or an older commit; open it again");
    }
    if (next.commit.number == commit_.commit.number) {
      return std::shared_ptr<committed_log>();
    }
    ROWPOOL_TRY(about(check_same(next.schema, schema()), folder_->path().string()));
    catalog rows = catalog(rows_).share();
    ROWPOOL_TRY(rows.advance(folder_, next, direct_));
    return std::make_shared<committed_log>(folder_, std::move(*last), std::move(rows), reader_,
                                           direct_);
  }

  status verify() const override { return verify_commit(folder_, commit_, direct_); }

  [[nodiscard]] commit_info last_commit() const override { return commit_.commit; }

  [[nodiscard]] result<std::string> descriptor() const override {
    const result<fs::path> path = folder_->present_path();
    ROWPOOL_TRY(path.status());
    manifest named = commit_;
    named.schema = schema();
    return to_descriptor(*path, named);
  }

  [[nodiscard]] file_store_statistics statistics() const override {
    return statistics_of(schema(), rows_, *reader_);
  }

 private:
  status read(std::span<const rows_to_read> batches) const override {
    result<disk_reads> reads = locate(schema(), rows_, nullptr, batches);
    return reads ? reader_->read(reads->wanted) : reads.status();
  }

  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    return rows_.index(table).ids();
  }

  std::shared_ptr<const directory> folder_;
  manifest commit_;
  std::shared_ptr<const segment_pins> pins_;
  catalog rows_;
  std::shared_ptr<batch_reader> reader_;
  bool direct_;
};

class following_log final : public follower<file_store, committed_log> {
 public:
  explicit following_log(commit_pointer first)
      : follower(std::move(first), &committed_log::newer) {}

  [[nodiscard]] file_store_statistics statistics() const override { return now()->statistics(); }
};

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
      return std::shared_ptr<const row_reader>(std::make_shared<committed_log>(
          folder_.files(), pinned_commit{last_, *pins}, log.share_rows(), reader_, direct_));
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

std::shared_ptr<batch_reader> make_reader(const manifest& commit,
                                          const file_store_options& options) {
  return std::make_shared<batch_reader>(largest_entry(commit.schema),
                                        options.io_uring && options.direct_io);
}

result<manifest> read_expected(const directory& folder, const schema* expected,
                               const file_store_options& options) {
  result<manifest> last = read_manifest(folder);
  ROWPOOL_TRY(last.status());
  ROWPOOL_TRY(about(expected != nullptr ? check_same(last->schema, *expected) : status{},
                    folder.path().string()));
  if (options.segment_bytes != 0 && options.segment_bytes != last->segment_bytes) {
    return invalid(folder.path().string(), ": segment_bytes is ", options.segment_bytes,
                   "; expected 0, or the ", last->segment_bytes, " that the store was made with");
  }
  return last;
}

opened_store open_writer(const shared_folder& folder, const schema* expected,
                         const file_store_options& options, std::shared_ptr<disk> drive) {
  std::random_device random;
  manifest blank{
      .schema = expected != nullptr ? *expected : schema{},
      .identity = std::uint64_t{random()} << 32 | random(),
      .segment_bytes = options.segment_bytes != 0 ? options.segment_bytes : usual_segment_bytes};
  auto lock = writer_lock::take(*folder);
  ROWPOOL_TRY(lock.status());
  locked_folder locked(folder, std::move(*lock), std::move(drive));
  ROWPOOL_TRY(locked.settle(expected != nullptr ? &blank : nullptr));
  const result<manifest> last = read_expected(*folder, expected, options);
  ROWPOOL_TRY(last.status());
  const std::shared_ptr<writable_log> made(
      new writable_log(std::move(locked), *last, make_reader(*last, options), options.direct_io),
      delete_in_parent());
  ROWPOOL_TRY(made->replay());
  return std::shared_ptr<file_store>(made);
}

result<std::shared_ptr<committed_log>> open_chosen(
    const shared_folder& folder, const file_store_options& options,
    const std::function<result<manifest>()>& choose) {
  result<pinned_commit> commit = pinned_commit::take(*folder, choose);
  ROWPOOL_TRY(commit.status());
  result<catalog> rows = catalog_of(folder, commit->contents, options.direct_io);
  ROWPOOL_TRY(rows.status());
  const auto reader = make_reader(commit->contents, options);
  return std::make_shared<committed_log>(folder, std::move(*commit), std::move(*rows), reader,
                                         options.direct_io);
}

}  // namespace

opened_store open_commit(const shared_folder& folder,
                         const std::function<result<manifest>()>& choose) {
  const auto opened = open_chosen(folder, {}, choose);
  return opened ? opened_store(*opened) : opened.status();
}

opened_store open_log_store(const fs::path& folder, const schema* expected,
                            const file_store_options& options, std::shared_ptr<disk> drive) {
  ROWPOOL_TRY(expected != nullptr ? check_schema(*expected) : status{});
  ROWPOOL_TRY(options.segment_bytes != 0 ? check_segment_bytes(options.segment_bytes) : status{});
  const result<shared_folder> opened =
      directory::open(folder, expected != nullptr && !options.read_only);
  ROWPOOL_TRY(opened.status());
  if (!options.read_only) {
    return open_writer(*opened, expected, options, std::move(drive));
  }
  const auto last =
      open_chosen(*opened, options, [&] { return read_expected(**opened, expected, options); });
  return last ? opened_store(std::make_shared<following_log>(*last)) : last.status();
}

}  // namespace detail

result<std::shared_ptr<file_store>> open_file_store(const std::filesystem::path& folder,
                                                    const schema& tables,
                                                    const file_store_options& options) {
  return detail::open_log_store(folder, &tables, options, std::make_shared<detail::disk>());
}

result<std::shared_ptr<file_store>> reopen_file_store(const std::filesystem::path& folder,
                                                      const file_store_options& options) {
  return detail::open_log_store(folder, nullptr, options, std::make_shared<detail::disk>());
}

}  // namespace rowpool::storage
