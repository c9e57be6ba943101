#include "src/rocksdb/database.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <rowpool/storage/detail/checks.hpp>

#include "src/rocksdb/environment.hpp"
#include "src/rocksdb/process_hooks.hpp"

namespace rowpool::storage::detail::rocks {
namespace {

/// No table has a number that starts with these bytes.
constexpr const char* manifest_key = "rowpool.manifest";

/// A row's table and then its id, both big-endian.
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

/// Older versions of RocksDB return a raw pointer, and newer ones only a `unique_ptr`.
template <class Db>
rocksdb::Status open_into(std::unique_ptr<Db>& made, const rocksdb::Options& options,
                          const std::string& path, bool writes) {
  const std::vector<rocksdb::ColumnFamilyDescriptor> families{
      {rocksdb::kDefaultColumnFamilyName, options}};
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  const auto open = [&](auto* into) {
    rocksdb::Status outcome = writes ? Db::Open(options, path, families, &handles, into)
                                     : Db::OpenForReadOnly(options, path, families, &handles, into);
    std::ranges::for_each(handles, std::default_delete<rocksdb::ColumnFamilyHandle>());
    return outcome;
  };
  if constexpr (requires { Db::Open(options, path, families, &handles, &made); }) {
    return open(&made);
  } else {
    Db* raw = nullptr;
    rocksdb::Status outcome = open(&raw);
    made.reset(raw);
    return outcome;
  }
}

/// This also has RocksDB look through the folder for files that it does not need.
template <class Db>
rocksdb::Status enable_deletions(Db& rows) {
  if constexpr (requires { rows.EnableFileDeletions(false); }) {
    return rows.EnableFileDeletions(false);
  } else {
    return rows.EnableFileDeletions();
  }
}

}  // namespace

database::database(const std::shared_ptr<const directory>& folder, locked_folder* writer)
    : path_(folder->path()), writer_(writer), environment_(make_environment(folder, writer)) {}

database::~database() {
  if (process_hooks::is_exiting()) {
    abandon(rows_.release());
    abandon(environment_.release());
  }
}

database::opened database::open(const std::shared_ptr<const directory>& folder,
                                locked_folder* writer, rocksdb::Options options,
                                const version* state) {
  auto made = std::make_unique<database>(folder, writer);
  const std::string& path = made->path_;
  if (process_hooks::is_exiting()) {
    return fail(errc::unsupported, path, ": the process is exiting, and RocksDB has shut down");
  }
  if (writer == nullptr) {
    // A reader is opened inside the fork barrier, where it must not wait for other threads.
    options.max_file_opening_threads = 1;
  }
  options.env = made->environment_.get();
  options.create_if_missing = state == nullptr;
  options.error_if_exists = false;
  if (state != nullptr) {
    ROWPOOL_TRY(
        made->checked(WriteStringToFile(options.env, state->name + '\n', path + "/CURRENT")));
    ROWPOOL_TRY(
        made->checked(WriteStringToFile(options.env, state->manifest, path + '/' + state->name)));
  }
  const rocksdb::Status outcome = open_into(made->rows_, options, path, writer != nullptr);
  process_hooks::watch_exit();
  ROWPOOL_TRY(made->checked(outcome));
  return made;
}

status database::checked(const rocksdb::Status& outcome) const {
  const errc code = outcome.IsCorruption() ? errc::bad_file : errc::io_error;
  return outcome.ok() ? status{} : fail(code, path_, ": ", outcome.ToString());
}

status database::read_some(const rows_to_read& batch, std::size_t record_bytes, std::size_t first,
                           std::size_t count) const {
  std::vector<row_key> keys;
  keys.reserve(count);
  std::ranges::transform(batch.ids.subspan(first, count), std::back_inserter(keys),
                         [&](std::int64_t id) { return row_key(batch.table, id); });
  std::vector<rocksdb::Slice> slices(count);
  std::ranges::transform(keys, slices.begin(), &row_key::slice);
  std::vector<rocksdb::PinnableSlice> values(count);
  std::vector<rocksdb::Status> outcomes(count);
  rows_->MultiGet(rocksdb::ReadOptions(), rows_->DefaultColumnFamily(), count, slices.data(),
                  values.data(), outcomes.data());
  for (std::size_t i = 0; i < count; ++i) {
    batch.found[first + i] = outcomes[i].ok() ? 1 : 0;
    if (outcomes[i].IsNotFound()) {
      continue;
    }
    ROWPOOL_TRY(checked(outcomes[i]));
    if (values[i].size() != record_bytes) {
      return fail(errc::bad_file, path_, ": id ", batch.ids[first + i], " has ", values[i].size(),
                  " bytes; expected ", record_bytes);
    }
    if (!batch.records.empty()) {
      std::memcpy(&batch.records[(first + i) * record_bytes], values[i].data(), record_bytes);
    }
  }
  return {};
}

status database::read(const schema& tables, std::span<const rows_to_read> batches) const {
  // Each value that is read at once may hold a block in memory.
  constexpr std::size_t at_once = 4096;
  for (const rows_to_read& batch : batches) {
    const std::size_t bytes = to_size(spec_of(tables, batch.table).record_bytes());
    for (std::size_t first = 0; first < batch.ids.size(); first += at_once) {
      ROWPOOL_TRY(read_some(batch, bytes, first, std::min(at_once, batch.ids.size() - first)));
    }
  }
  return {};
}

result<std::vector<std::int64_t>> database::list(int table) const {
  const row_key end(table + 1, 0);
  const rocksdb::Slice bound = end.slice();
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound;
  options.total_order_seek = true;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> each(rows_->NewIterator(options));
  std::vector<std::int64_t> ids;
  for (each->Seek(row_key(table, 0).slice()); each->Valid(); each->Next()) {
    if (each->key().size() == bound.size()) {
      ids.push_back(row_key::id_in(each->key()));
    }
  }
  ROWPOOL_TRY(checked(each->status()));
  return ids;
}

std::int64_t database::estimated_rows() const {
  std::uint64_t keys = 0;
  rows_->GetIntProperty(rocksdb::DB::Properties::kEstimateNumKeys, &keys);
  return static_cast<std::int64_t>(keys);
}

result<manifest> database::read_manifest() const {
  std::string bytes;
  const rocksdb::Status found = rows_->Get(rocksdb::ReadOptions(), manifest_key, &bytes);
  ROWPOOL_TRY(found.IsNotFound() ? status{} : checked(found));
  result<manifest> last = decode(bytes);
  ROWPOOL_TRY(about(last.status(), path_));
  return last;
}

result<checkpoint> database::describe() const {
  std::vector<std::string> names;
  std::uint64_t manifest_bytes = 0;
  ROWPOOL_TRY(checked(rows_->GetLiveFiles(names, &manifest_bytes, false)));
  checkpoint found;
  for (const std::string& each : names) {
    const std::string name = each.substr(each.rfind('/') + 1);
    if (const std::optional<std::int64_t> number = data_file_number(name)) {
      std::uint64_t bytes = 0;
      ROWPOOL_TRY(checked(environment_->GetFileSize(path_ + '/' + name, &bytes)));
      found.files.push_back(*number);
      found.bytes += static_cast<std::int64_t>(bytes);
    } else if (name.starts_with("MANIFEST")) {
      found.state.name = name;
    }
  }
  std::ranges::sort(found.files);
  std::string& edits = found.state.manifest;
  ROWPOOL_TRY(
      checked(ReadFileToString(environment_.get(), path_ + '/' + found.state.name, &edits)));
  edits.resize(std::min<std::size_t>(edits.size(), manifest_bytes));

  std::vector<rocksdb::LiveFileMetaData> tables;
  rows_->GetLiveFilesMetaData(&tables);
  for (const rocksdb::LiveFileMetaData& each : tables) {
    std::uint64_t bytes = 0;
    ROWPOOL_TRY(checked(environment_->GetFileSize(path_ + each.name, &bytes)));
    if (bytes != each.size) {
      return fail(errc::bad_file, path_, each.name, ": it is damaged: it has ", bytes,
                  " bytes; expected ", each.size);
    }
  }
  return found;
}

/// There is no write-ahead log, since `capture` flushes the memtables.
template <class Add>
status database::change_each(std::size_t count, const Add& add) {
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  rocksdb::WriteBatch changes;
  for (std::size_t i = 0; i < count; ++i) {
    ROWPOOL_TRY(checked(add(changes, i)));
    if (i + 1 == count || changes.GetDataSize() >= std::size_t{1} << 20) {
      ROWPOOL_TRY(checked(rows_->Write(unlogged, &changes)));
      changes.Clear();
    }
  }
  return {};
}

status database::write(const schema& tables, const rows_to_write& batch) {
  const std::size_t bytes = to_size(spec_of(tables, batch.table).record_bytes());
  return change_each(batch.ids.size(), [&](rocksdb::WriteBatch& changes, std::size_t i) {
    return changes.Put(row_key(batch.table, batch.ids[i]).slice(),
                       {reinterpret_cast<const char*>(&batch.records[i * bytes]), bytes});
  });
}

status database::remove(int table, std::span<const std::int64_t> ids) {
  return change_each(ids.size(), [&](rocksdb::WriteBatch& changes, std::size_t i) {
    return changes.Delete(row_key(table, ids[i]).slice());
  });
}

status database::write_manifest(const manifest& next) {
  return change_each(1, [&](rocksdb::WriteBatch& changes, std::size_t /*i*/) {
    return changes.Put(manifest_key, encode(next));
  });
}

result<checkpoint> database::capture() {
  rocksdb::FlushOptions at_once;
  at_once.allow_write_stall = true;
  ROWPOOL_TRY(checked(rows_->Flush(at_once)));
  ROWPOOL_TRY(checked(rows_->DisableFileDeletions()));
  result<checkpoint> found = describe();
  ROWPOOL_TRY(found.status());
  writer_->keep(found->files);
  ROWPOOL_TRY(checked(enable_deletions(*rows_)));
  return found;
}

status database::discard_obsolete() {
  ROWPOOL_TRY(checked(rows_->DisableFileDeletions()));
  return checked(enable_deletions(*rows_));
}

result<bool> database::compact_some() {
  rocksdb::ColumnFamilyMetaData tree;
  rows_->GetColumnFamilyMetaData(&tree);
  const auto has_files = [](const rocksdb::LevelMetaData& level) { return !level.files.empty(); };
  const auto bottom = tree.levels.end() - 1;
  const auto top = std::find_if(tree.levels.begin(), bottom, has_files);
  if (top == bottom) {
    return false;
  }
  // The files of level 0 overlap, so they go together.
  std::vector<std::string> inputs(top->level == 0 ? top->files.size() : 1);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = top->files[i].name;
  }
  rocksdb::CompactionOptions options;
  options.compression = rocksdb::kDisableCompressionOption;
  options.output_file_size_limit = rows_->GetOptions().target_file_size_base;
  const int below = std::find_if(top + 1, bottom, has_files)->level;
  ROWPOOL_TRY(checked(rows_->CompactFiles(options, inputs, below)));
  return true;
}

}  // namespace rowpool::storage::detail::rocks
