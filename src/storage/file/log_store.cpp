#include "src/storage/file/log_store.hpp"

#include <mutex>
#include <random>
#include <shared_mutex>

#include <rowpool/storage/detail/journal.hpp>
#include <rowpool/storage/detail/read_only.hpp>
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
  file_store_statistics found{.live_bytes = rows.total(&catalog::listing::live_bytes),
                              .disk_bytes = rows.total(&catalog::listing::bytes)};
  found.journal_bytes =
      rows.index(static_cast<int>(tables.tables.size())).size() * entry::bytes_for(8 * page_words);
  found.live_bytes -= found.journal_bytes;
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

/// A store that is open read-only, or a snapshot. It needs no lock.
class committed_log final : public read_only<file_store> {
 public:
  committed_log(std::shared_ptr<const directory> folder, manifest commit,
                std::shared_ptr<const segment_pins> pins, catalog rows,
                std::shared_ptr<batch_reader> reader)
      : read_only(commit.schema),
        folder_(std::move(folder)),
        commit_(std::move(commit)),
        pins_(std::move(pins)),
        rows_(std::move(rows)),
        reader_(std::move(reader)) {
    store_access::keep_notes(*this, commit_);
  }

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
    result<catalog> rows = catalog::replay(folder_.files(), end, direct_);
    ROWPOOL_TRY(rows.status());
    auto made = std::make_unique<log_writer>(folder_, std::move(*rows), last_, direct_);
    ROWPOOL_TRY(made->recover(end));
    log_ = std::move(made);
    return {};
  }

  [[nodiscard]] commit_info last_commit() const override {
    if (opened_.in_child()) {
      return last_.commit;
    }
    const std::lock_guard lock(mutex_);
    // If this fails, the next call that can say so tries again.
    std::ignore = log_ ? status{} : replay();
    return last_.commit;
  }

  [[nodiscard]] file_store_statistics statistics() const override {
    file_store_statistics found;
    std::ignore = with_log([&](const log_writer& log) {
      found = statistics_of(schema(), log.rows(), *reader_);
      found.disk_bytes += folder_.reserved_bytes();
      return status{};
    });
    return found;
  }

 private:
  /// The reads run without the mutex. Written blocks never change, and `reads` keeps their files.
  status read(std::span<const rows_to_read> batches) const override {
    ROWPOOL_TRY(check_not_inherited(opened_));
    const std::shared_lock reading(reading_);
    result<disk_reads> reads = with_log(
        [&](const log_writer& log) { return locate(schema(), log.rows(), &log, batches); });
    return reads ? reader_->read(reads->wanted) : reads.status();
  }

  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    return with_log([&](const log_writer& log) { return result(log.rows().index(table).ids()); });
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
          folder_.files(), last_, *pins, log.share_rows(), reader_));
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
    const std::lock_guard no_reads(reading_);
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
    status outcome;
    for_each_id(log.rows().index(batch.table), batch.ids, [&](std::size_t i) {
      if (outcome) {
        outcome = log.append({batch.table, batch.ids[i], batch.records.subspan(i * bytes, bytes)});
      }
    });
    return outcome;
  }

  static status append_erasures(log_writer& log, int table, std::span<const std::int64_t> ids) {
    for (const std::int64_t id : ids) {
      ROWPOOL_TRY(log.rows().find(table, id) ? log.append({table, id, {}}) : status{});
    }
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
      ROWPOOL_TRY(log.commit(step));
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

  /// Reads hold it without `mutex_`, so that a rollback can wait for them. It is taken first.
  mutable std::shared_mutex reading_;
  mutable std::mutex mutex_;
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

}  // namespace

opened_store open_commit(const shared_folder& folder, const file_store_options& options,
                         const std::function<result<manifest>()>& choose) {
  result<segment_pins> pins = segment_pins::take(*folder);
  ROWPOOL_TRY(pins.status());
  const result<manifest> commit = choose();
  ROWPOOL_TRY(commit.status());
  ROWPOOL_TRY(pins->keep_only(commit->segment_numbers()));
  result<catalog> rows = catalog::replay(folder, *commit, options.direct_io);
  ROWPOOL_TRY(rows.status());
  return std::shared_ptr<file_store>(std::make_shared<committed_log>(
      folder, *commit, std::make_shared<const segment_pins>(std::move(*pins)), std::move(*rows),
      make_reader(*commit, options)));
}

opened_store open_log_store(const fs::path& folder, const schema* expected,
                            const file_store_options& options, std::shared_ptr<disk> drive) {
  ROWPOOL_TRY(expected != nullptr ? check_schema(*expected) : status{});
  ROWPOOL_TRY(options.segment_bytes != 0 ? check_segment_bytes(options.segment_bytes) : status{});
  const result<shared_folder> opened =
      directory::open(folder, expected != nullptr && !options.read_only);
  ROWPOOL_TRY(opened.status());
  return options.read_only ? open_commit(*opened, options,
                                         [&] { return read_expected(**opened, expected, options); })
                           : open_writer(*opened, expected, options, std::move(drive));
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
