// What a file store's commits cost its readers, and what it takes to open one.

#include <future>

#include <fmt/format.h>

#include <rowpool/storage/file_store.hpp>

#include "benchmarks/common/row_batch.hpp"
#include "benchmarks/common/scratch_folder.hpp"
#include "benchmarks/compare/ssd/race.hpp"

namespace rowpool::bench {
namespace {

class filled_store {
 public:
  explicit filled_store(const race_rules& rules)
      : folder(rules.folder),
        store(storage::open_file_store(folder.path(), rules.schema()).value()),
        rules_(rules),
        sample_(rules.rows, 0),
        batch_(rules.schema()) {
    for (std::int64_t first = 0; first < rules.rows; first += rules.batch) {
      batch_.take_range(first, std::min(rules.batch, rules.rows - first));
      batch_.write(*store);
    }
    store->commit().throw_if_error();
  }

  void rewrite(std::int64_t rows) {
    for (std::int64_t done = 0; done < rows; done += rules_.batch) {
      batch_.draw(std::min(rules_.batch, rows - done), sample_, random_);
      batch_.write(*store);
    }
  }

  [[nodiscard]] double commit() const {
    return seconds_of([&] { store->commit().throw_if_error(); });
  }

  scratch_folder folder;
  std::shared_ptr<storage::file_store> store;

 private:
  const race_rules& rules_;
  id_sampler sample_;
  random_stream random_{1, 4};
  row_batch batch_;
};

double p99(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  return seconds.at(seconds.size() * 99 / 100);
}

}  // namespace

/// Each commit follows a rewrite of half as many rows as there are, so most of them reclaim.
std::vector<race_case> race_during_commits(const race_rules& rules) {
  constexpr std::int64_t rows_a_read = 16;
  filled_store filled(rules);
  const id_sampler sample(rules.rows, 0);
  random_stream random(1, 5);
  row_batch batch(rules.schema());
  const auto read = [&] {
    batch.draw(rows_a_read, sample, random);
    const double seconds = batch.read(*filled.store);
    return batch.is_right() ? seconds
                            : throw error(errc::bad_file, "the store returned wrong rows");
  };
  std::vector<double> idle;
  std::vector<double> busy;
  for (int round = 0; round < 3; ++round) {
    filled.rewrite(rules.rows / 2);
    auto committing = std::async(std::launch::async, [&] { return filled.commit(); });
    do {
      busy.push_back(read());
    } while (committing.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
    committing.get();
    std::generate_n(std::back_inserter(idle), 2000, read);
  }
  fmt::print(
      "p99 of a read: {:.0f} us idle, {:.0f} us in {} during commits, of which the slowest took "
      "{:.0f} us\n",
      1e6 * p99(idle), 1e6 * p99(busy), busy.size(), 1e6 * std::ranges::max(busy));
  return {
      {"read-during-commit", "p99 of 16 rows, against idle", rows_a_read, p99(busy), p99(idle)}};
}

std::vector<race_case> race_opening(const race_rules& rules) {
  constexpr std::int64_t changed = 100'000;
  filled_store filled(rules);
  std::shared_ptr<storage::file_store> reader;
  const double opening = seconds_of([&] {
    reader = storage::reopen_file_store(filled.folder.path(), {.read_only = true}).value();
  });
  std::vector<double> commits;
  std::vector<double> refreshes;
  for (int round = 0; round < 5; ++round) {
    filled.rewrite(changed);
    commits.push_back(filled.commit());
    refreshes.push_back(seconds_of([&] { reader->refresh().status().throw_if_error(); }));
  }
  const double verifying = seconds_of([&] { reader->verify().throw_if_error(); });
  const storage::file_store_statistics found = reader->statistics();
  fmt::print(
      "{} rows: {:.2f} GB on disk, {:.0f} MB of index, {:.2f} s to open, {:.1f} s to verify; after "
      "{} changes, "
      "{:.1f} ms to commit and {:.0f} ms to refresh\n",
      found.rows, static_cast<double>(found.disk_bytes) / 1e9,
      static_cast<double>(found.index_bytes) / 1e6, opening, verifying, changed,
      1e3 * median(commits), 1e3 * median(refreshes));
  return {{"open-verify", "against reading it all", rules.rows, opening, verifying}};
}

}  // namespace rowpool::bench
