// The row store on RocksDB. A row's key is its table and then its id, both big-endian.

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include <rocksdb/cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>

#include <rowpool/rocksdb.hpp>

#include "src/storage/checks.hpp"
#include "src/storage/manifest.hpp"

namespace rowpool::storage {
namespace {

using namespace detail;

/// No table has a number that starts with these bytes.
constexpr const char* manifest_key = "rowpool.manifest";

class row_key {
 public:
  row_key(int table, std::int64_t id) {
    store(bytes_.data(), __builtin_bswap32(static_cast<std::uint32_t>(table)));
    store(bytes_.data() + table_bytes, __builtin_bswap64(static_cast<std::uint64_t>(id)));
  }

  [[nodiscard]] rocksdb::Slice slice() const { return {bytes_.data(), bytes_.size()}; }

  static std::int64_t id_in(const rocksdb::Slice& key) {
    return static_cast<std::int64_t>(
        __builtin_bswap64(load<std::uint64_t>(key.data() + table_bytes)));
  }

 private:
  static constexpr std::size_t table_bytes = 4;

  std::array<char, table_bytes + 8> bytes_{};
};

status translated(const rocksdb::Status& outcome, const std::string& folder) {
  const errc code = outcome.IsCorruption() ? errc::bad_file : errc::io_error;
  return outcome.ok() ? status{} : fail(code, folder, ": ", outcome.ToString());
}

/// There is no write-ahead log: a commit flushes the memtables instead.
rocksdb::WriteOptions unlogged() {
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  return options;
}

class rocksdb_store final : public row_store {
 public:
  rocksdb_store(std::shared_ptr<rocksdb::DB> database, manifest last, bool read_only,
                std::shared_ptr<const rocksdb::Snapshot> moment = nullptr)
      : row_store(last.schema),
        database_(std::move(database)),
        moment_(std::move(moment)),
        read_only_(read_only),
        last_(std::move(last)) {
    reading_.snapshot = moment_.get();
  }

  [[nodiscard]] bool is_read_only() const override { return read_only_; }

  [[nodiscard]] commit_info last_commit() const override {
    const std::lock_guard lock(mutex_);
    return last_.commit;
  }

  status publish(const commit_info& commit) {
    const manifest next{last_.schema, commit};
    ROWPOOL_TRY(checked(database_->Put(unlogged(), manifest_key, encode(next))));
    ROWPOOL_TRY(checked(database_->Flush({})));
    last_.commit = commit;
    return {};
  }

 private:
  status checked(const rocksdb::Status& outcome) const {
    return translated(outcome, database_->GetName());
  }

  status read(std::span<const rows_to_read> batches) const override {
    for (const rows_to_read& batch : batches) {
      const std::size_t count = batch.ids.size();
      const std::size_t bytes = to_size(spec_of(schema(), batch.table).record_bytes());
      std::vector<row_key> keys;
      std::ranges::transform(batch.ids, std::back_inserter(keys),
                             [&](std::int64_t id) { return row_key(batch.table, id); });
      std::vector<rocksdb::Slice> slices(count);
      std::ranges::transform(keys, slices.begin(), &row_key::slice);
      std::vector<rocksdb::PinnableSlice> values(count);
      std::vector<rocksdb::Status> outcomes(count);
      database_->MultiGet(reading_, database_->DefaultColumnFamily(), count, slices.data(),
                          values.data(), outcomes.data());
      for (std::size_t i = 0; i < count; ++i) {
        batch.found[i] = outcomes[i].ok() ? 1 : 0;
        if (outcomes[i].IsNotFound()) {
          continue;
        }
        ROWPOOL_TRY(checked(outcomes[i]));
        if (values[i].size() != bytes) {
          return fail(errc::bad_file, database_->GetName(), ": id ", batch.ids[i], " has ",
                      values[i].size(), " bytes; expected ", bytes);
        }
        std::memcpy(&batch.records[i * bytes], values[i].data(), bytes);
      }
    }
    return {};
  }

  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    const row_key end(table + 1, 0);
    const rocksdb::Slice bound = end.slice();
    rocksdb::ReadOptions options = reading_;
    options.iterate_upper_bound = &bound;
    options.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> each(database_->NewIterator(options));
    std::vector<std::int64_t> ids;
    for (each->Seek(row_key(table, 0).slice()); each->Valid(); each->Next()) {
      if (each->key().size() == bound.size()) {
        ids.push_back(row_key::id_in(each->key()));
      }
    }
    ROWPOOL_TRY(checked(each->status()));
    return ids;
  }

  status apply(rocksdb::WriteBatch& changes) {
    const std::lock_guard lock(mutex_);
    return checked(database_->Write(unlogged(), &changes));
  }

  status write(const rows_to_write& batch) override {
    const std::size_t bytes = to_size(spec_of(schema(), batch.table).record_bytes());
    rocksdb::WriteBatch changes;
    for (std::size_t i = 0; i < batch.ids.size(); ++i) {
      ROWPOOL_TRY(
          checked(changes.Put(row_key(batch.table, batch.ids[i]).slice(),
                              {reinterpret_cast<const char*>(&batch.records[i * bytes]), bytes})));
    }
    return apply(changes);
  }

  status remove(int table, std::span<const std::int64_t> ids) override {
    rocksdb::WriteBatch changes;
    for (const std::int64_t id : ids) {
      ROWPOOL_TRY(checked(changes.Delete(row_key(table, id).slice())));
    }
    return apply(changes);
  }

  status persist(const training_step& step) override {
    const std::lock_guard lock(mutex_);
    return publish({last_.commit.number + 1, step});
  }

  result<std::shared_ptr<const row_reader>> freeze(const training_step& step) override {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const rocksdb::Snapshot> moment;
    if (!read_only_) {
      ROWPOOL_TRY(publish({last_.commit.number + 1, step}));
      moment.reset(database_->GetSnapshot(), [owner = database_](const rocksdb::Snapshot* held) {
        owner->ReleaseSnapshot(held);
      });
    }
    return std::shared_ptr<const row_reader>(
        std::make_shared<rocksdb_store>(database_, last_, true, std::move(moment)));
  }

  std::shared_ptr<rocksdb::DB> database_;
  std::shared_ptr<const rocksdb::Snapshot> moment_;
  rocksdb::ReadOptions reading_;
  bool read_only_;
  mutable std::mutex mutex_;
  manifest last_;
};

result<rocksdb::Options> options_for(const rocksdb_options& given) {
  if (given.block_cache_bytes < 0) {
    return invalid("block_cache_bytes is ", given.block_cache_bytes, "; expected 0 or more");
  }
  rocksdb::BlockBasedTableOptions blocks;
  blocks.block_cache = rocksdb::NewLRUCache(to_size(given.block_cache_bytes));
  blocks.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  rocksdb::Options defaults;
  defaults.create_if_missing = true;
  defaults.compression = rocksdb::kNoCompression;
  defaults.avoid_flush_during_shutdown = true;
  defaults.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  rocksdb::Options chosen;
  const rocksdb::Status parsed =
      rocksdb::GetOptionsFromString(rocksdb::ConfigOptions(), defaults, given.settings, &chosen);
  ROWPOOL_TRY(parsed.ok() ? status{} : invalid("settings: ", parsed.ToString()));
  return chosen;
}

bool is_empty(rocksdb::DB& database) {
  const std::unique_ptr<rocksdb::Iterator> first(database.NewIterator({}));
  first->SeekToFirst();
  return !first->Valid() && first->status().ok();
}

}  // namespace

result<std::shared_ptr<row_store>> open_rocksdb_store(const std::filesystem::path& folder,
                                                      const schema& tables,
                                                      const rocksdb_options& options) {
  ROWPOOL_TRY(check_schema(tables));
  const result<rocksdb::Options> chosen = options_for(options);
  ROWPOOL_TRY(chosen.status());
  rocksdb::DB* opened = nullptr;
  ROWPOOL_TRY(translated(options.read_only ? rocksdb::DB::OpenForReadOnly(*chosen, folder, &opened)
                                           : rocksdb::DB::Open(*chosen, folder, &opened),
                         folder));
  const std::shared_ptr<rocksdb::DB> database(opened);
  if (!options.read_only && is_empty(*database)) {
    auto made = std::make_shared<rocksdb_store>(database, manifest{tables}, false);
    ROWPOOL_TRY(made->publish({}));
    return std::shared_ptr<row_store>(std::move(made));
  }
  std::string bytes;
  const rocksdb::Status found = database->Get({}, manifest_key, &bytes);
  ROWPOOL_TRY(found.IsNotFound() ? status{} : translated(found, folder));
  const result<manifest> last = decode(bytes);
  ROWPOOL_TRY(about(last.status(), folder.string()));
  ROWPOOL_TRY(about(check_same(last->schema, tables), folder.string()));
  return std::shared_ptr<row_store>(
      std::make_shared<rocksdb_store>(database, *last, options.read_only));
}

}  // namespace rowpool::storage
