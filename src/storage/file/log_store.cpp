#include "src/storage/file/log_store.hpp"

#include <rowpool/storage/detail/store_access.hpp>

#include "src/storage/file/descriptor.hpp"

namespace rowpool::storage::detail {
namespace {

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
      if (!where || !outcome) {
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

}  // namespace

committed_log::committed_log(std::shared_ptr<const directory> folder, manifest commit,
                             std::shared_ptr<const segment_pins> pins, catalog rows,
                             std::shared_ptr<batch_reader> reader)
    : read_only(commit.schema),
      folder_(std::move(folder)),
      commit_(std::move(commit)),
      pins_(std::move(pins)),
      rows_(std::move(rows)),
      reader_(std::move(reader)) {
  store_access::keep_notes(*this, commit_.notes);
}

result<std::string> committed_log::descriptor() const {
  const result<fs::path> path = folder_->present_path();
  ROWPOOL_TRY(path.status());
  manifest named = commit_;
  named.schema = schema();
  return to_descriptor(*path, named);
}

file_store_statistics committed_log::statistics() const {
  return statistics_of(schema(), rows_, *reader_);
}

status committed_log::read(std::span<const rows_to_read> batches) const {
  result<disk_reads> reads = locate(schema(), rows_, nullptr, batches);
  return reads ? reader_->read(reads->wanted) : reads.status();
}

writable_log::writable_log(locked_folder folder, const manifest& last,
                           std::shared_ptr<batch_reader> reader, bool direct)
    : file_store(last.schema),
      reader_(std::move(reader)),
      direct_(direct),
      folder_(std::move(folder)),
      last_(last) {
  store_access::keep_notes(*this, last.notes);
}

/// The manifest is read again, since a commit that failed may yet have replaced it.
status writable_log::replay() const {
  ROWPOOL_TRY(folder_.settle());
  result<manifest> last = read_manifest(*folder_.files());
  ROWPOOL_TRY(last.status());
  last_ = std::move(*last);
  const manifest& end =
      savepoint_ && savepoint_->commit.number == last_.commit.number ? *savepoint_ : last_;
  result<catalog> rows = catalog::replay(folder_.files(), end, direct_);
  ROWPOOL_TRY(rows.status());
  auto made = std::make_unique<replayed_log>(folder_, last_, std::move(*rows), direct_);
  ROWPOOL_TRY(made->writer.recover(end));
  log_ = std::move(made);
  return {};
}

template <class Body>
std::invoke_result_t<Body, writable_log::replayed_log&> writable_log::with_log(
    const Body& body) const {
  ROWPOOL_TRY(check_not_inherited(opened_));
  const std::lock_guard lock(mutex_);
  ROWPOOL_TRY(log_ ? status{} : replay());
  return body(*log_);
}

template <class Body>
status writable_log::change(replayed_log& log, const Body& body) {
  return log.guard.run(*folder_.files(), folder_.drive(), body);
}

commit_info writable_log::last_commit() const {
  if (opened_.in_child()) {
    return last_.commit;
  }
  const std::lock_guard lock(mutex_);
  // If this fails, the next call that can say so tries again.
  std::ignore = log_ ? status{} : replay();
  return last_.commit;
}

file_store_statistics writable_log::statistics() const {
  file_store_statistics found;
  std::ignore = with_log([&](const replayed_log& log) {
    found = statistics_of(schema(), log.rows, *reader_);
    found.disk_bytes += log.writer.reserved().bytes();
    return status{};
  });
  return found;
}

/// The reads run without the mutex. Written blocks never change, and `reads` keeps their files.
status writable_log::read(std::span<const rows_to_read> batches) const {
  ROWPOOL_TRY(check_not_inherited(opened_));
  const std::shared_lock reading(reading_);
  result<disk_reads> reads = with_log(
      [&](const replayed_log& log) { return locate(schema(), log.rows, &log.writer, batches); });
  return reads ? reader_->read(reads->wanted) : reads.status();
}

result<std::vector<std::int64_t>> writable_log::list(int table) const {
  return with_log([&](const replayed_log& log) { return result(log.rows.index(table).ids()); });
}

status writable_log::write(const rows_to_write& batch) {
  const std::size_t bytes = to_size(spec_of(schema(), batch.table).record_bytes());
  return with_log([&](replayed_log& log) {
    return change(log, [&] {
      status outcome;
      for_each_id(log.rows.index(batch.table), batch.ids, [&](std::size_t i) {
        if (outcome) {
          outcome = log.writer.append(
              {batch.table, batch.ids[i], batch.records.subspan(i * bytes, bytes)});
        }
      });
      return outcome;
    });
  });
}

status writable_log::remove(int table, std::span<const std::int64_t> ids) {
  return with_log([&](replayed_log& log) {
    return change(log, [&]() -> status {
      for (const std::int64_t id : ids) {
        ROWPOOL_TRY(log.rows.find(table, id) ? log.writer.append({table, id, {}}) : status{});
      }
      return {};
    });
  });
}

status writable_log::commit_log(replayed_log& log, const training_step& step) {
  return change(log, [&] {
    store_access::stamp(*this, last_);
    return log.writer.commit(step);
  });
}

status writable_log::persist(const training_step& step) {
  return with_log([&](replayed_log& log) { return commit_log(log, step); });
}

/// Snapshots of the same segments share one descriptor.
result<std::shared_ptr<const segment_pins>> writable_log::pin_last_commit() {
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

result<std::shared_ptr<const row_reader>> writable_log::freeze(const training_step& step) {
  return with_log([&](replayed_log& log) -> result<std::shared_ptr<const row_reader>> {
    ROWPOOL_TRY(commit_log(log, step));
    const auto pins = pin_last_commit();
    ROWPOOL_TRY(pins.status());
    return std::shared_ptr<const row_reader>(
        std::make_shared<committed_log>(folder_.files(), last_, *pins, log.rows.share(), reader_));
  });
}

status writable_log::set_savepoint() {
  return with_log([&](replayed_log& log) {
    return change(log, [&]() -> status {
      savepoint_.reset();
      if (log.writer.has_changes()) {
        result<manifest> end = log.writer.sync();
        ROWPOOL_TRY(end.status());
        savepoint_ = std::move(*end);
      }
      return {};
    });
  });
}

/// Replaying takes as long as opening, so it is left to a call that may never come.
status writable_log::roll_back() {
  const std::lock_guard no_reads(reading_);
  const std::lock_guard lock(mutex_);
  log_.reset();
  return {};
}

}  // namespace rowpool::storage::detail
