#include "benchmarks/compare/ssd/rocksdb_peer.hpp"

#include <algorithm>
#include <barrier>
#include <cstring>
#include <functional>
#include <thread>

#include <fmt/format.h>
#include <rocksdb/cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/table.h>

namespace rowpool::bench {
namespace {

void require(const rocksdb::Status& outcome) {
  if (!outcome.ok()) {
    throw error(errc::io_error, "RocksDB: " + outcome.ToString());
  }
}

/// Older versions of RocksDB return a raw pointer, and newer ones only a `unique_ptr`.
template <class Db>
void open_into(std::unique_ptr<Db>& made, const rocksdb::Options& options,
               const std::string& path) {
  if constexpr (requires { Db::Open(options, path, &made); }) {
    require(Db::Open(options, path, &made));
  } else {
    Db* raw = nullptr;
    require(Db::Open(options, path, &raw));
    made.reset(raw);
  }
}

/// Threads that sleep between calls, since there are more of them than cores.
class thread_team {
 public:
  explicit thread_team(int size) : turn_(size + 1), outcomes_(static_cast<std::size_t>(size)) {
    for (std::size_t member = 0; member < outcomes_.size(); ++member) {
      threads_.emplace_back([this, member] {
        for (turn_.arrive_and_wait(); work_; turn_.arrive_and_wait()) {
          outcomes_[member] = work_(member);
          turn_.arrive_and_wait();
        }
      });
    }
  }
  thread_team(const thread_team&) = delete;
  thread_team& operator=(const thread_team&) = delete;
  ~thread_team() {
    work_ = nullptr;
    turn_.arrive_and_wait();
  }

  void run(std::function<rocksdb::Status(std::size_t)> work) {
    work_ = std::move(work);
    turn_.arrive_and_wait();
    turn_.arrive_and_wait();
    std::ranges::for_each(outcomes_, require);
  }

 private:
  std::barrier<> turn_;
  std::function<rocksdb::Status(std::size_t)> work_;
  std::vector<rocksdb::Status> outcomes_;
  std::vector<std::jthread> threads_;
};

rocksdb::Options options_of(const rocksdb_setting& setting) {
  rocksdb::BlockBasedTableOptions blocks;
  blocks.no_block_cache = setting.block_cache_bytes == 0;
  if (!blocks.no_block_cache) {
    blocks.block_cache = rocksdb::NewLRUCache(static_cast<std::size_t>(setting.block_cache_bytes));
  }
  blocks.checksum = rocksdb::kNoChecksum;
  rocksdb::Options common;
  common.create_if_missing = true;
  common.compression = rocksdb::kNoCompression;
  common.use_direct_reads = common.use_direct_io_for_flush_and_compaction = true;
  common.allow_concurrent_memtable_write = false;
  common.max_write_buffer_number = 4;
  common.write_buffer_size = static_cast<std::size_t>(setting.memtable_bytes / setting.shards / 4);
  common.max_background_jobs = 4;
  common.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  rocksdb::Options chosen;
  require(
      rocksdb::GetOptionsFromString(rocksdb::ConfigOptions(), common, setting.options, &chosen));
  return chosen;
}

class sharded_rocksdb final : public rocksdb_peer {
 public:
  sharded_rocksdb(const std::filesystem::path& folder, const storage::schema& tables,
                  const rocksdb_setting& setting)
      : rocksdb_peer(tables),
        record_bytes_(static_cast<std::size_t>(tables.tables[0].record_bytes())),
        team_(setting.shards) {
    const rocksdb::Options options = options_of(setting);
    for (int shard = 0; shard < setting.shards; ++shard) {
      open_into(shards_.emplace_back(), options, folder / std::to_string(shard));
    }
  }

  [[nodiscard]] storage::commit_info last_commit() const override { return {}; }

  void compact() override {
    team_.run(
        [&](std::size_t shard) { return shards_[shard]->CompactRange({}, nullptr, nullptr); });
  }

 private:
  static rocksdb::Slice key_of(const std::int64_t& id) {
    return {reinterpret_cast<const char*>(&id), sizeof id};
  }

  /// The positions of each shard's ids.
  [[nodiscard]] std::vector<std::vector<std::size_t>> split(
      std::span<const std::int64_t> ids) const {
    std::vector<std::vector<std::size_t>> positions(shards_.size());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      positions[detail::mix(static_cast<std::uint64_t>(ids[i])) % shards_.size()].push_back(i);
    }
    return positions;
  }

  status read(std::span<const storage::rows_to_read> batches) const override {
    const storage::rows_to_read& batch = batches[0];
    const auto positions = split(batch.ids);
    team_.run([&](std::size_t shard) {
      const std::vector<std::size_t>& own = positions[shard];
      std::vector<rocksdb::Slice> keys(own.size());
      std::ranges::transform(own, keys.begin(),
                             [&](std::size_t i) { return key_of(batch.ids[i]); });
      std::vector<rocksdb::PinnableSlice> values(own.size());
      std::vector<rocksdb::Status> outcomes(own.size());
      rocksdb::ReadOptions options;
      options.verify_checksums = false;
      options.async_io = true;
      shards_[shard]->MultiGet(options, shards_[shard]->DefaultColumnFamily(), own.size(),
                               keys.data(), values.data(), outcomes.data());
      for (std::size_t k = 0; k < own.size(); ++k) {
        if (!outcomes[k].ok()) {
          return outcomes[k];
        }
        batch.found[own[k]] = 1;
        std::memcpy(&batch.records[own[k] * record_bytes_], values[k].data(), record_bytes_);
      }
      return rocksdb::Status::OK();
    });
    return {};
  }

  status write(const storage::rows_to_write& batch) override {
    const auto positions = split(batch.ids);
    team_.run([&](std::size_t shard) {
      rocksdb::WriteBatch changes(positions[shard].size() * (record_bytes_ + 16) + 16);
      for (const std::size_t i : positions[shard]) {
        changes.Put(
            key_of(batch.ids[i]),
            {reinterpret_cast<const char*>(&batch.records[i * record_bytes_]), record_bytes_});
      }
      rocksdb::WriteOptions options;
      options.disableWAL = true;
      return shards_[shard]->Write(options, &changes);
    });
    return {};
  }

  status persist(const training_step& /*step*/) override {
    rocksdb::FlushOptions options;
    options.allow_write_stall = true;
    team_.run([&](std::size_t shard) { return shards_[shard]->Flush(options); });
    return {};
  }

  static status not_raced() { return {errc::unsupported, "the race has no such call"}; }
  [[nodiscard]] result<std::vector<std::int64_t>> list(int /*table*/) const override {
    return not_raced();
  }
  status remove(int /*table*/, std::span<const std::int64_t> /*ids*/) override {
    return not_raced();
  }
  result<std::shared_ptr<const row_reader>> freeze(const training_step& /*step*/) override {
    return not_raced();
  }

  std::size_t record_bytes_;
  std::vector<std::unique_ptr<rocksdb::DB>> shards_;
  mutable thread_team team_;
};

}  // namespace

std::vector<rocksdb_setting> rocksdb_settings(std::int64_t memory_bytes) {
  const std::string universal =
      "compaction_style=kCompactionStyleUniversal;compaction_options_universal={size_ratio=10;"
      "min_merge_width=2;max_size_amplification_percent=400};target_file_size_base=2147483648;"
      "level0_file_num_compaction_trigger=8;level0_slowdown_writes_trigger=32;"
      "level0_stop_writes_trigger=64;optimize_filters_for_hits=true;";
  const std::string fbgemm =
      universal +
      "min_write_buffer_number_to_merge=2;prefix_extractor=fixed:8;memtable_whole_key_filtering="
      "true;"
      "memtable_prefix_bloom_size_ratio=0.05;block_based_table_factory={index_type=kHashSearch;"
      "data_block_index_type=kDataBlockBinaryAndHash;filter_policy=bloomfilter:10:false}";
  // Memtables are empty during reads, and the block cache during writes, so each has all the
  // memory.
  const std::string loading = "disable_auto_compactions=true;memtable=vector:0;";
  const std::string aligned = loading + "block_based_table_factory={block_align=true}";
  const std::string small =
      loading + "block_based_table_factory={block_size=1024;index_block_restart_interval=16}";
  std::vector<rocksdb_setting> all = {{"FBGEMM's settings", 1, std::int64_t{2} << 30, 0, fbgemm}};
  const auto add = [&](std::string_view what, int shards, const std::string& options, bool reads) {
    all.push_back({fmt::format("{}, {} {}", what, shards, shards == 1 ? "shard" : "shards"), shards,
                   memory_bytes, memory_bytes, options, reads, !reads});
  };
  add("bulk load", 2, loading + "block_based_table_factory={block_size=65536}", false);
  add("bulk load", 1, loading + "block_based_table_factory={block_size=65536}", false);
  add("blobs", 2, loading + "enable_blob_files=true", false);
  add("universal", 2, universal, false);
  add("aligned 4 KiB blocks", 32, aligned, true);
  add("aligned 4 KiB blocks", 64, aligned, true);
  add("aligned 4 KiB blocks", 128, aligned, true);
  add("1 KiB blocks", 64, small, true);
  return all;
}

std::shared_ptr<rocksdb_peer> rocksdb_peer::make(const std::filesystem::path& folder,
                                                 const storage::schema& tables,
                                                 const rocksdb_setting& setting) {
  return std::make_shared<sharded_rocksdb>(folder, tables, setting);
}

}  // namespace rowpool::bench
