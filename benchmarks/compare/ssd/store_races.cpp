// The file store against RocksDB and fio. Contestants take turns, so that all meet the same noise.

#include <algorithm>
#include <deque>
#include <numeric>

#include <rowpool/storage/file_store.hpp>

#include "benchmarks/common/row_batch.hpp"
#include "benchmarks/common/scratch_folder.hpp"
#include "benchmarks/compare/ssd/fio.hpp"
#include "benchmarks/compare/ssd/race.hpp"
#include "benchmarks/compare/ssd/rocksdb_peer.hpp"

namespace rowpool::bench {
namespace {

/// No less than the file store takes: its most for each row's index entry, and its buffers.
std::vector<rocksdb_setting> settings_for(const race_rules& rules) {
  return rocksdb_settings(24 * rules.rows + (std::int64_t{12} << 20));
}

/// Every row once, in random order. They are made beforehand, or a store's background threads would
/// work while the clock was stopped.
class shuffled_rows {
 public:
  explicit shuffled_rows(const race_rules& rules)
      : batch_(static_cast<std::size_t>(rules.batch)),
        record_bytes_(static_cast<std::size_t>(rules.schema().tables[0].record_bytes())),
        ids_(static_cast<std::size_t>(rules.rows)),
        records_(ids_.size() * record_bytes_) {
    std::iota(ids_.begin(), ids_.end(), 0);
    random_stream random(1, 0);
    for (std::size_t i = 1; i < ids_.size(); ++i) {
      std::swap(ids_[i], ids_[random.next() % (i + 1)]);
    }
    storage::make_memory_store(rules.schema()).value()->get({0, ids_, records_}).throw_if_error();
  }

  /// Returns the seconds, with the commit.
  double write(storage::row_store& store) const {
    return seconds_of([&] {
      for (std::size_t first = 0; first < ids_.size(); first += batch_) {
        const std::size_t count = std::min(batch_, ids_.size() - first);
        store
            .put({0, std::span(ids_).subspan(first, count),
                  std::span(records_).subspan(first * record_bytes_, count * record_bytes_)})
            .throw_if_error();
      }
      store.commit().throw_if_error();
    });
  }

 private:
  std::size_t batch_;
  std::size_t record_bytes_;
  std::vector<std::int64_t> ids_;
  std::vector<std::byte> records_;
};

/// A store in a folder of its own.
struct contestant {
  explicit contestant(const race_rules& rules)
      : folder(rules.folder),
        store(storage::open_file_store(folder.path(), rules.schema()).value()) {}
  contestant(const race_rules& rules, const rocksdb_setting& setting)
      : folder(rules.folder), store(rocksdb_peer::make(folder.path(), rules.schema(), setting)) {}

  scratch_folder folder;
  std::shared_ptr<storage::row_store> store;
};

/// `seconds` has Rowpool's times, and then those of each setting. The best with equal memory gets
/// the group that has the target.
std::vector<race_case> cases_of(const std::string& what, std::int64_t rows,
                                const std::vector<rocksdb_setting>& settings,
                                const std::vector<std::vector<double>>& seconds) {
  std::vector<race_case> cases;
  cases.reserve(settings.size());
  for (std::size_t i = 0; i < settings.size(); ++i) {
    cases.push_back({what + (i == 0 ? "-fbgemm" : "-slower"), settings[i].name, rows,
                     median(seconds[0]), median(seconds[i + 1])});
  }
  std::sort(cases.begin() + 1, cases.end(),
            [](const race_case& a, const race_case& b) { return a.peer_s < b.peer_s; });
  cases[1].group = what + "-rocksdb";
  std::swap(cases[0], cases[1]);
  return cases;
}

}  // namespace

std::vector<race_case> race_writes(const race_rules& rules) {
  constexpr int rounds = 3;
  const shuffled_rows rows(rules);
  std::vector<rocksdb_setting> settings = settings_for(rules);
  std::erase_if(settings, [](const rocksdb_setting& each) { return !each.writes; });
  std::vector<std::vector<double>> seconds(settings.size() + 1);
  std::vector<double> fio_seconds;
  for (int round = 0; round < rounds; ++round) {
    fio_seconds.push_back(
        fio_write_seconds(rules.folder, rules.rows * rules.schema().tables[0].record_bytes()));
    seconds[0].push_back(rows.write(*contestant(rules).store));
    for (std::size_t i = 0; i < settings.size(); ++i) {
      seconds[i + 1].push_back(rows.write(*contestant(rules, settings[i]).store));
    }
  }
  std::vector<race_case> cases = cases_of("write", rules.rows, settings, seconds);
  cases.push_back(
      {"write-fio", "2 MiB, 4 at once", rules.rows, median(seconds[0]), median(fio_seconds)});
  return cases;
}

std::vector<race_case> race_reads(const race_rules& rules) {
  constexpr int rounds = 7;
  constexpr int batches_a_turn = 5;
  std::vector<rocksdb_setting> settings = settings_for(rules);
  std::erase_if(settings, [](const rocksdb_setting& each) { return !each.reads; });
  std::deque<contestant> all;
  {
    const shuffled_rows rows(rules);
    rows.write(*all.emplace_back(rules).store);
    for (const rocksdb_setting& setting : settings) {
      rows.write(*all.emplace_back(rules, setting).store);
      dynamic_cast<rocksdb_peer&>(*all.back().store).compact();
    }
  }
  const id_sampler sample(rules.rows, 0);
  random_stream random(1, 1);
  row_batch batch(rules.schema());
  std::vector<std::vector<double>> seconds(all.size());
  std::vector<double> fio_seconds;
  for (int round = 0; round < rounds; ++round) {
    fio_seconds.push_back(static_cast<double>(rules.batch) /
                          fio_reads_per_second(all[0].folder.path(), ".rows"));
    for (std::size_t i = 0; i < all.size() * batches_a_turn; ++i) {
      batch.draw(rules.batch, sample, random);
      seconds[i % all.size()].push_back(batch.read(*all[i % all.size()].store));
      if (!batch.is_right()) {
        throw error(errc::bad_file, "a store returned wrong rows");
      }
    }
  }
  std::vector<race_case> cases = cases_of("read", rules.batch, settings, seconds);
  cases.insert(cases.begin(), {"read-fio", "4 KiB, 128 at once", rules.batch, median(seconds[0]),
                               median(fio_seconds)});
  return cases;
}

}  // namespace rowpool::bench
