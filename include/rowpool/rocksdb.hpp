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
  bool read_only = false;
  std::int64_t block_cache_bytes = std::int64_t{64} << 20;
  /// More of RocksDB's options, in its own syntax, such as "use_direct_reads=true".
  std::string settings{};
};

/// Opens the database in `folder`, which must have these tables, or makes one.
ROWPOOL_API result<std::shared_ptr<row_store>> open_rocksdb_store(
    const std::filesystem::path& folder, const schema& tables, const rocksdb_options& options = {});

}  // namespace rowpool::storage
