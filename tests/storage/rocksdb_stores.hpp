#pragma once

// What the tests of the RocksDB store share.

#include "src/rocksdb/open.hpp"
#include "tests/storage/child.hpp"
#include "tests/storage/disks.hpp"

namespace rowpool::test {

/// Memtables and levels so small that a `ledger` keeps flushes and compactions running.
inline const storage::rocksdb_options restless{
    .settings =
        "write_buffer_size=65536;arena_block_size=4096;level0_file_num_compaction_trigger=2;"
        "target_file_size_base=16384;max_bytes_for_level_base=65536"};

inline result<std::shared_ptr<storage::row_store>> open_rocks(
    const std::string& folder, const storage::rocksdb_options& options = {},
    const std::shared_ptr<detail::disk>& disk = nullptr) {
  return disk ? storage::detail::rocks::open_store(folder, two_tables(), options, disk)
              : storage::open_rocksdb_store(folder, two_tables(), options);
}

inline void change_and_commit(storage::row_store& store, ledger& changes, int commits = 2) {
  for (int round = 0; round < 3 * commits; ++round) {
    require_ok(changes.change(store));
    require_ok(round % 3 == 2 ? store.commit() : status{});
  }
}

/// Each name and its bytes.
inline std::map<std::string, std::string> read_folder(const fs::path& folder) {
  std::map<std::string, std::string> all;
  for (const fs::directory_entry& each : fs::directory_iterator(folder)) {
    all[each.path().filename()] = read_file(each.path());
  }
  return all;
}

/// The paths of the files whose names have `part`, in order.
inline std::vector<fs::path> files_named(const fs::path& folder, std::string_view part) {
  std::vector<fs::path> found(fs::directory_iterator(folder), {});
  std::erase_if(found, [&](const fs::path& each) {
    return each.filename().string().find(part) == std::string::npos;
  });
  std::ranges::sort(found);
  return found;
}

}  // namespace rowpool::test
