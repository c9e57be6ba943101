// The way into a RocksDB store. Whatever is refused here has been left as it was.

#include "src/rocksdb/open.hpp"

#include <rocksdb/cache.h>
#include <rocksdb/comparator.h>
#include <rocksdb/convenience.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rowpool/storage/detail/follower.hpp>

#include "src/rocksdb/environment.hpp"
#include "src/rocksdb/process_hooks.hpp"
#include "src/rocksdb/stores.hpp"

namespace rowpool::storage {
namespace detail::rocks {
namespace {

status require(bool holds, std::string_view name, std::string_view reason) {
  return holds ? status{} : invalid("settings: ", name, " cannot be set so, since ", reason);
}

constexpr std::string_view hides_damage = "damage could go unnoticed";
constexpr std::string_view loses_rows = "rows could be lost";
constexpr std::string_view has_no_log = "the store has no write-ahead log";

// The templates are for options that only some versions of RocksDB have.

/// A manifest that starts afresh with each edit has no older state, to which RocksDB would fall
/// back if the file were cut short.
template <class Options>
void keep_no_history(Options& options) {
  options.max_manifest_file_size = 1;
  if constexpr (requires { options.max_manifest_space_amp_pct; }) {
    options.max_manifest_space_amp_pct = 0;
  }
}

template <class Options>
status check_newer(const Options& chosen) {
  if constexpr (requires { chosen.max_manifest_space_amp_pct; }) {
    ROWPOOL_TRY(require(chosen.max_manifest_space_amp_pct == 0, "max_manifest_space_amp_pct",
                        hides_damage));
  }
  if constexpr (requires { chosen.track_and_verify_wals; }) {
    ROWPOOL_TRY(require(!chosen.track_and_verify_wals, "track_and_verify_wals", has_no_log));
  }
  if constexpr (requires { chosen.open_files_async; }) {
    ROWPOOL_TRY(require(!chosen.open_files_async, "open_files_async", "a fork could hang"));
  }
  return {};
}

status check_settings(const rocksdb::Options& chosen) {
  const auto* blocks = chosen.table_factory->GetOptions<rocksdb::BlockBasedTableOptions>();
  ROWPOOL_TRY(require(blocks != nullptr, "table_factory", hides_damage));
  ROWPOOL_TRY(require(blocks != nullptr && blocks->checksum != rocksdb::kNoChecksum, "checksum",
                      hides_damage));
  ROWPOOL_TRY(require(chosen.paranoid_checks, "paranoid_checks", hides_damage));
  ROWPOOL_TRY(require(chosen.max_manifest_file_size == 1, "max_manifest_file_size", hides_damage));
  ROWPOOL_TRY(require(!chosen.best_efforts_recovery, "best_efforts_recovery", loses_rows));
  ROWPOOL_TRY(require(chosen.compaction_style != rocksdb::kCompactionStyleFIFO, "compaction_style",
                      loses_rows));
  ROWPOOL_TRY(require(chosen.compaction_filter == nullptr && !chosen.compaction_filter_factory,
                      "compaction_filter", loses_rows));
  ROWPOOL_TRY(require(chosen.comparator == rocksdb::BytewiseComparator(), "comparator",
                      "the order of keys is part of the format"));
  ROWPOOL_TRY(require(!chosen.persist_stats_to_disk, "persist_stats_to_disk",
                      "the store has one column family"));
  ROWPOOL_TRY(require(!chosen.track_and_verify_wals_in_manifest,
                      "track_and_verify_wals_in_manifest", has_no_log));
  ROWPOOL_TRY(require(
      chosen.env == rocksdb::Env::Default() && chosen.db_paths.empty() && chosen.cf_paths.empty(),
      "env, db_paths or cf_paths", "all of a store is in its folder"));
  return check_newer(chosen);
}

/// RocksDB's options for a store. Refuses settings that would undo one of the store's promises.
result<rocksdb::Options> settings_for(const rocksdb_options& given) {
  // Parsing takes locks that all of RocksDB shares.
  const std::lock_guard lock(delay_forks);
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
  defaults.max_file_opening_threads = 4;
  defaults.stats_dump_period_sec = defaults.stats_persist_period_sec = 0;
  defaults.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  keep_no_history(defaults);
  rocksdb::Options chosen;
  const rocksdb::Status parsed =
      rocksdb::GetOptionsFromString(rocksdb::ConfigOptions(), defaults, given.settings, &chosen);
  ROWPOOL_TRY(parsed.ok() ? check_settings(chosen) : invalid("settings: ", parsed.ToString()));
  // Neither kind of log is written.
  chosen.wal_dir = chosen.db_log_dir = "";
  chosen.info_log = make_silent_log();
  return chosen;
}

}  // namespace

opened_store open_store(const fs::path& folder, const schema& tables,
                        const rocksdb_options& options, std::shared_ptr<disk> drive) {
  ROWPOOL_TRY(check_schema(tables));

  const result<rocksdb::Options> chosen = settings_for(options);
  ROWPOOL_TRY(chosen.status());
  const auto files = directory::open(folder, !options.read_only && chosen->create_if_missing);
  ROWPOOL_TRY(files.status());
  if (!options.read_only) {
    return open_writer(*files, tables, *chosen, std::move(drive));
  }
  const opened_store first = open_reader(*files, *chosen);
  ROWPOOL_TRY(first ? about(check_same((*first)->schema(), tables), (*files)->path().string())
                    : first.status());
  const auto open_newer = [files = *files, chosen = opening_lazily(*chosen)](const row_store& now) {
    const opened_store last = open_reader(files, chosen);
    return last && (*last)->last_commit().number == now.last_commit().number ? opened_store(nullptr)
                                                                             : last;
  };
  return {std::make_shared<follower<row_store>>(*first, open_newer)};
}

}  // namespace detail::rocks

result<std::shared_ptr<row_store>> open_rocksdb_store(const std::filesystem::path& folder,
                                                      const schema& tables,
                                                      const rocksdb_options& options) {
  return detail::rocks::open_store(folder, tables, options, std::make_shared<detail::disk>());
}

}  // namespace rowpool::storage
