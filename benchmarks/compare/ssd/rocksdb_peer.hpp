#pragma once

// RocksDB as FBGEMM uses it: a database and a thread for each shard, with no write-ahead log.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <rowpool/storage/row_store.hpp>

namespace rowpool::bench {

struct rocksdb_setting {
  std::string name;
  int shards;
  std::int64_t memtable_bytes;  ///< Over all shards, as is the next.
  std::int64_t block_cache_bytes;
  std::string options;  ///< In RocksDB's syntax.
  bool reads = true;    ///< The races that it runs in.
  bool writes = true;
};

/// FBGEMM's own first, and then those that stay within `memory_bytes`.
std::vector<rocksdb_setting> rocksdb_settings(std::int64_t memory_bytes);

/// It has only what a race needs, and throws `error`. A commit does not wait for compactions.
class rocksdb_peer : public storage::row_store {
 public:
  using row_store::row_store;

  static std::shared_ptr<rocksdb_peer> make(const std::filesystem::path& folder,
                                            const storage::schema& tables,
                                            const rocksdb_setting& setting);

  /// Leaves one sorted run in each shard, the best case for reads.
  virtual void compact() = 0;
};

}  // namespace rowpool::bench
