#pragma once

// A row store on RocksDB. Needs the CMake target rowpool::rocksdb.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include <rowpool/storage/row_store.hpp>

namespace rowpool::storage {

/// How `open_rocksdb_store` opens the database.
struct rocksdb_options {
  /// Sees the last commit for as long as it is open, also beside a writer.
  bool read_only = false;
  /// The size of RocksDB's block cache, which the store and its snapshots share.
  std::int64_t block_cache_bytes = std::int64_t{64} << 20;
  /// More of RocksDB's options, in its own syntax, such as "use_direct_reads=true". Those that
  /// could lose rows or hide damage are refused.
  std::string settings{};
};

/// Opens the store in `folder` at its last commit; it must have these tables. Unless `read_only` is
/// set, it makes a store if the folder is missing or empty. See docs/rocksdb.md.
ROWPOOL_API result<std::shared_ptr<row_store>> open_rocksdb_store(
    const std::filesystem::path& folder, const schema& tables, const rocksdb_options& options = {});

}  // namespace rowpool::storage
