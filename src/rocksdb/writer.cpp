#include "src/rocksdb/writer.hpp"

#include <rowpool/storage/detail/store_access.hpp>

#include "src/rocksdb/reader.hpp"
#include "src/rocksdb/reclaim.hpp"
#include "src/rocksdb/settings.hpp"
#include "src/support/catching.hpp"

namespace rowpool::storage::detail::rocks {

writer::writer(std::unique_ptr<locked_folder> folder, rocksdb::Options options,
               const manifest& last)
    : row_store(last.schema),
      folder_(std::move(folder)),
      options_(std::move(options)),
      hooks_(
          mutex_, [this] { suspend(); }, [this] { close(); }) {
  store_access::keep_notes(*this, last.notes);
}

writer::~writer() {
  const std::lock_guard lock(mutex_);
  const bool is_commit_known = !guard_.is_stopped() && (rows_ || suspended_);
  close();
  if (is_commit_known && !process_hooks::is_exiting()) {
    // The next writer removes whatever this leaves.
    std::ignore = catching([&] {
      folder_->keep_only(committed_.files);
      return folder_->sweep();
    });
  }
}

status writer::start(bool create) {
  const std::lock_guard lock(mutex_);
  return guarded([&] {
    ROWPOOL_TRY(create ? this->create() : status{});
    return resume();
  });
}

status writer::create() {
  ROWPOOL_TRY(folder_->begin_store());
  const database::opened rows = database::open_writer(*folder_, options_, nullptr);
  ROWPOOL_TRY(rows ? (*rows)->write_manifest({schema()}) : rows.status());
  const result<checkpoint> first = (*rows)->capture();
  return first ? folder_->finish_store(first->state) : first.status();
}

template <class Body>
status writer::guarded(const Body& body) {
  return guard_.run(*folder_->files(), folder_->drive(), body);
}

template <class Body>
status writer::change(const Body& body) {
  ROWPOOL_TRY(check_not_inherited(opened_));
  const std::lock_guard lock(mutex_);
  ROWPOOL_TRY(check_running());
  ROWPOOL_TRY(resume());
  return guarded(body);
}

template <class Body>
std::invoke_result_t<Body, const database&> writer::reading(const Body& body) const {
  ROWPOOL_TRY(check_not_inherited(opened_));
  std::unique_lock lock(mutex_);
  ROWPOOL_TRY(rows_ ? status{} : check_running());
  ROWPOOL_TRY(resume());
  const std::shared_lock open(readers_);
  lock.unlock();
  return body(*rows_);
}

/// The folder is read again, since a commit that failed may yet have replaced the last one.
status writer::load() const {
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

status writer::make_room() const {
  if (is_short_of_space(*folder_, committed_)) {
    close();
    ROWPOOL_TRY(reclaim(*folder_, options_, committed_));
    ROWPOOL_TRY(load());
  }
  refill_reserve(*folder_, committed_);
  return {};
}

status writer::resume() const {
  if (rows_) {
    return {};
  }
  if (!suspended_) {
    ROWPOOL_TRY(load());
    ROWPOOL_TRY(has_changes_ ? status{} : make_room());
  }
  database::opened rows = database::open_writer(*folder_, options_, &*suspended_);
  ROWPOOL_TRY(rows.status());
  rows_ = std::move(*rows);
  suspended_.reset();
  keep_only_needed();
  return {};
}

/// If the changes cannot be written, the writer stops, and its next call says why.
void writer::suspend() {
  if (!rows_) {
    return;
  }
  std::ignore = catching([&] {
    return guarded([&] {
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

void writer::close() const {
  const std::lock_guard no_reads(readers_);
  rows_.reset();
  suspended_.reset();
}

void writer::keep_only_needed() const {
  file_numbers needed = committed_.files;
  if (savepoint_) {
    needed.insert(needed.end(), savepoint_->files.begin(), savepoint_->files.end());
  }
  folder_->keep_only(needed);
}

commit_info writer::last_commit() const {
  if (opened_.in_child()) {
    return last_;
  }
  const std::lock_guard lock(mutex_);
  // If this fails, the next call that can say so tries again.
  std::ignore = guard_.is_stopped() || suspended_ ? status{} : resume();
  return last_;
}

status writer::read(std::span<const rows_to_read> batches) const {
  return reading([&](const database& rows) { return rows.read(schema(), batches); });
}

result<std::vector<std::int64_t>> writer::list(int table) const {
  return reading([&](const database& rows) { return rows.list(table); });
}

status writer::write(const rows_to_write& batch) {
  return change([&] {
    has_changes_ = true;
    return rows_->write(schema(), batch);
  });
}

status writer::remove(int table, std::span<const std::int64_t> ids) {
  return change([&] {
    has_changes_ = true;
    return rows_->remove(table, ids);
  });
}

status writer::commit_changes(const training_step& step) {
  manifest next{{}, {last_.number + 1, step}};
  store_access::stamp(*this, next);
  ROWPOOL_TRY(rows_->write_manifest(next));
  result<checkpoint> now = rows_->capture();
  ROWPOOL_TRY(now ? folder_->publish(now->state) : now.status());
  last_ = next.commit;
  committed_ = std::move(*now);
  savepoint_.reset();
  has_changes_ = false;
  keep_only_needed();
  ROWPOOL_TRY(rows_->discard_obsolete());
  return make_room();
}

status writer::persist(const training_step& step) {
  return change([&] { return commit_changes(step); });
}

/// A snapshot that cannot be opened, say for want of a descriptor, does not stop the writer.
result<std::shared_ptr<const row_reader>> writer::freeze(const training_step& step) {
  std::optional<result<std::shared_ptr<row_store>>> rows;
  const status committed = change([&] {
    ROWPOOL_TRY(commit_changes(step));
    rows.emplace(open_reader(folder_->files(), opening_lazily(options_)));
    return status{};
  });
  ROWPOOL_TRY(committed ? rows->status() : committed);
  return std::shared_ptr<const row_reader>(**rows);
}

status writer::set_savepoint() {
  return change([&] {
    savepoint_.reset();
    if (has_changes_) {
      result<checkpoint> now = rows_->capture();
      ROWPOOL_TRY(now.status());
      savepoint_ = std::move(*now);
    }
    keep_only_needed();
    return status{};
  });
}

/// Opening again is left to a call that may never come.
status writer::roll_back() {
  ROWPOOL_TRY(check_not_inherited(opened_));
  const std::lock_guard lock(mutex_);
  close();
  guard_ = {};
  return {};
}

}  // namespace rowpool::storage::detail::rocks
