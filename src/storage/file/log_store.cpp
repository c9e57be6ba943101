#include "src/storage/file/log_store.hpp"

#include "src/storage/file/descriptor.hpp"

namespace rowpool::storage::detail {

log_store::log_store(fs::path folder, manifest last, catalog rows,
                     std::shared_ptr<batch_reader> reader, bool direct)
    : file_store(last.schema),
      folder_(std::move(folder)),
      reader_(std::move(reader)),
      direct_(direct),
      last_(std::move(last)),
      rows_(std::move(rows)) {}

status log_store::start_writing(locked_folder folder) {
  return writer_.emplace(std::move(folder), rows_, last_, direct_).recover();
}

commit_info log_store::last_commit() const {
  const std::lock_guard lock(mutex_);
  return last_.commit;
}

result<std::string> log_store::descriptor() const {
  return writer_ ? row_reader::descriptor() : to_descriptor(folder_, last_);
}

file_store_statistics log_store::statistics() const {
  const std::lock_guard lock(mutex_);
  file_store_statistics found{.live_bytes = rows_.total(&catalog::listing::live_bytes),
                              .disk_bytes = rows_.total(&catalog::listing::bytes)};
  for (int t = 0; t < std::ssize(schema().tables); ++t) {
    found.rows += rows_.index(t).size();
    found.index_bytes += rows_.index(t).bytes();
  }
  const std::vector<std::size_t> slots = rows_.oldest_first();
  found.direct_io = !slots.empty() && rows_.at(slots[0]).file->contents().is_direct();
  found.io_uring = found.direct_io && reader_->uses_io_uring();
  return found;
}

/// The reads run without the lock. Written blocks never change, and `held` keeps their files.
status log_store::read(std::span<const rows_to_read> batches) const {
  std::vector<wanted_record> wanted;
  std::unique_lock lock(mutex_);
  std::vector<std::shared_ptr<const segment>> held(rows_.slots());
  status outcome;
  for (const rows_to_read& batch : batches) {
    const std::size_t bytes = to_size(spec_of(schema(), batch.table).record_bytes());
    for_each_id(rows_.index(batch.table), batch.ids, [&](std::size_t i) {
      const auto where = rows_.find(batch.table, batch.ids[i]);
      batch.found[i] = where ? 1 : 0;
      if (!where || !outcome) {
        return;
      }
      std::shared_ptr<const segment>& source = held[where->slot];
      if (!source) {
        source = rows_.at(where->slot).file;
      }
      const std::span<std::byte> record = batch.records.subspan(i * bytes, bytes);
      if (const std::byte* buffered = writer_ ? writer_->buffered(*where) : nullptr) {
        outcome = source->extract(buffered, where->offset, batch.ids[i], record);
      } else {
        wanted.push_back({source.get(), where->offset, batch.ids[i], record});
      }
    });
  }
  lock.unlock();
  return outcome ? reader_->read(wanted) : outcome;
}

result<std::vector<std::int64_t>> log_store::list(int table) const {
  const std::lock_guard lock(mutex_);
  return rows_.index(table).ids();
}

template <class Body>
status log_store::change(const Body& body) {
  if (std::exchange(stopped_, true)) {
    return fail(errc::io_error, folder_.string(), ": the store stopped writing after an error (",
                cause_ ? "out of memory" : cause_.message(),
                "); open it again to go on from its last commit");
  }
  cause_ = body();
  stopped_ = !cause_;
  return cause_;
}

status log_store::write(const rows_to_write& batch) {
  const std::size_t bytes = to_size(spec_of(schema(), batch.table).record_bytes());
  const std::lock_guard lock(mutex_);
  return change([&] {
    status outcome;
    for_each_id(rows_.index(batch.table), batch.ids, [&](std::size_t i) {
      if (outcome) {
        outcome =
            writer_->append({batch.table, batch.ids[i], batch.records.subspan(i * bytes, bytes)});
      }
    });
    return outcome;
  });
}

status log_store::remove(int table, std::span<const std::int64_t> ids) {
  const std::lock_guard lock(mutex_);
  return change([&]() -> status {
    for (const std::int64_t id : ids) {
      ROWPOOL_TRY(rows_.find(table, id) ? writer_->append({table, id, {}}) : status{});
    }
    return {};
  });
}

status log_store::persist(const training_step& step) {
  const std::lock_guard lock(mutex_);
  return change([&] { return writer_->commit(step); });
}

result<std::shared_ptr<const row_reader>> log_store::freeze(const training_step& step) {
  const std::lock_guard lock(mutex_);
  ROWPOOL_TRY(writer_ ? change([&] { return writer_->commit(step); }) : status{});
  return std::shared_ptr<const row_reader>(
      std::make_shared<log_store>(folder_, last_, rows_.share(), reader_, direct_));
}

}  // namespace rowpool::storage::detail
