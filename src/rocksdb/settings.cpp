#include "src/rocksdb/settings.hpp"

#include <rocksdb/cache.h>
#include <rocksdb/comparator.h>
#include <rocksdb/convenience.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>

#include <rowpool/storage/detail/checks.hpp>

#include "src/rocksdb/environment.hpp"

namespace rowpool::storage::detail::rocks {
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
  ROWPOOL_TRY(require(blocks->checksum != rocksdb::kNoChecksum, "checksum", hides_damage));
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

}  // namespace

result<rocksdb::Options> settings_for(const rocksdb_options& given) {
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

rocksdb::Options opening_lazily(rocksdb::Options options) {
  // Any limit has that effect. RocksDB lowers this one to the process's.
  options.max_open_files = options.max_open_files < 0 ? 1 << 20 : options.max_open_files;
  return options;
}

}  // namespace rowpool::storage::detail::rocks
