#pragma once

// Sorts positions by key, and finds where each distinct row starts.
//
// One pass deals the keys into buckets by their top bits. Each bucket then fits in the cache, and
// is sorted by itself. Every step is stable, so the result does not depend on the tasks.

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <utility>

#include <rowpool/core/detail/tasks.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>
#include <rowpool/train/detail/jobs.hpp>

namespace rowpool::detail::host {

class key_sorter {
 public:
  static constexpr int bucket_bits = 8;
  static constexpr std::int32_t buckets = 1 << bucket_bits;
  static constexpr int most_tasks = 64;

  /// The counts of each task's keys in each bucket, which go in the job's own workspace.
  static constexpr std::int64_t own_bytes =
      std::int64_t{sizeof(std::int32_t)} * buckets * most_tasks;

  key_sorter(const train::grouping_job& job, cpu::scheduler* threads)
      : all_(job.all),
        sorted_{job.all.sorted_keys, job.all.sorted_positions},
        spare_{job.all.spare_keys, job.spare_positions},
        counts_(reinterpret_cast<std::int32_t*>(job.options.workspace.data())),
        threads_(threads),
        tasks_(std::min(most_tasks, task_count(32.0 * job.all.positions, concurrency_of(threads)))),
        low_bits_(std::max(0, job.all.key_bits - bucket_bits)),
        passes_(static_cast<int>(ceil_div(low_bits_, digit_bits))) {}

  /// Returns the distinct rows to update.
  std::int32_t run() {
    deal();
    run_tasks(threads_, tasks_, [&](int task) {
      for (std::int32_t bucket = first_bucket(task); bucket < first_bucket(task + 1); ++bucket) {
        sort_bucket(starts_.data()[bucket], starts_.data()[bucket + 1]);
        rows_.data()[bucket] =
            visit_rows(bucket, [](std::int32_t /*number*/, std::int32_t /*start*/) {});
      }
    });
    std::exclusive_scan(rows_.begin(), rows_.end(), rows_.begin(), 0);
    run_tasks(threads_, tasks_, [&](int task) {
      for (std::int32_t bucket = first_bucket(task); bucket < first_bucket(task + 1); ++bucket) {
        // A repeated key writes the start of the next row too early, but never the next bucket's.
        std::int32_t* starts = all_.starts + rows_.data()[bucket];
        const std::int32_t last = rows_.data()[bucket + 1] - rows_.data()[bucket];
        std::int32_t unused = 0;
        std::ignore = visit_rows(bucket, [&](std::int32_t number, std::int32_t start) {
          (number < last ? starts[number] : unused) = start;
        });
      }
    });
    all_.starts[rows_.back()] = end_of_trained(0, all_.positions);
    return rows_.back();
  }

 private:
  static constexpr int digit_bits = 9;
  static constexpr std::int32_t shortest_counted = 24;

  struct pairs {
    train::key* keys;
    std::int32_t* positions;
  };

  [[nodiscard]] std::int32_t share(int task) const {
    return static_cast<std::int32_t>(std::int64_t{all_.positions} * task / tasks_);
  }

  [[nodiscard]] std::int32_t first_bucket(int task) const {
    return task == tasks_ ? buckets
                          : static_cast<std::int32_t>(
                                std::lower_bound(starts_.begin(), starts_.end() - 1, share(task)) -
                                starts_.begin());
  }

  /// Into whichever arrays the passes that follow will leave sorted in `sorted_`.
  [[nodiscard]] pairs dealt() const { return passes_ % 2 == 0 ? sorted_ : spare_; }

  void deal() {
    const auto bucket_of = [shift = low_bits_,
                            mask = (train::key{1} << (all_.key_bits - low_bits_)) -
                                   1](train::key row) { return row >> shift & mask; };
    const train::key* keys = all_.keys;
    run_tasks(threads_, tasks_, [&](int task) {
      std::array<std::int32_t, buckets> counts{};
      std::for_each(keys + share(task), keys + share(task + 1),
                    [&](train::key row) { ++counts[bucket_of(row)]; });
      std::ranges::copy(counts, counts_ + task * buckets);
    });
    std::int32_t next = 0;
    for (std::int32_t bucket = 0; bucket < buckets; ++bucket) {
      starts_.data()[bucket] = next;
      for (int task = 0; task < tasks_; ++task) {
        next += std::exchange(counts_[task * buckets + bucket], next);
      }
    }
    starts_.back() = next;
    run_tasks(threads_, tasks_, [&, to = dealt()](int task) {
      std::array<std::int32_t, buckets> places{};
      std::copy_n(counts_ + task * buckets, buckets, places.begin());
      for (std::int32_t position = share(task), end = share(task + 1); position < end; ++position) {
        const train::key row = keys[position];
        const std::int32_t place = places[bucket_of(row)]++;
        to.keys[place] = row;
        to.positions[place] = position;
      }
    });
  }

  void sort_bucket(std::int32_t begin, std::int32_t end) const {
    if (end - begin < shortest_counted) {
      insert_each(begin, end);
      return;
    }
    pairs from = dealt();
    pairs to = passes_ % 2 == 0 ? spare_ : sorted_;
    const int bits = passes_ > 0 ? static_cast<int>(ceil_div(low_bits_, passes_)) : 0;
    for (int pass = 0; pass < passes_; ++pass, std::swap(from, to)) {
      const auto digit_of = [shift = pass * bits, mask = (train::key{1} << bits) - 1](
                                train::key row) { return row >> shift & mask; };
      std::array<std::int32_t, 1 << digit_bits> places;
      std::fill_n(places.begin(), 1 << bits, 0);
      std::for_each(from.keys + begin, from.keys + end,
                    [&](train::key row) { ++places[digit_of(row)]; });
      std::exclusive_scan(places.begin(), places.begin() + (1 << bits), places.begin(), begin);
      for (std::int32_t i = begin; i < end; ++i) {
        const train::key row = from.keys[i];
        const std::int32_t place = places[digit_of(row)]++;
        to.keys[place] = row;
        to.positions[place] = from.positions[i];
      }
    }
  }

  void insert_each(std::int32_t begin, std::int32_t end) const {
    const pairs from = dealt();
    for (std::int32_t i = begin; i < end; ++i) {
      const train::key row = from.keys[i];
      const std::int32_t position = from.positions[i];
      std::int32_t place = i;
      for (; place > begin && sorted_.keys[place - 1] > row; --place) {
        sorted_.keys[place] = sorted_.keys[place - 1];
        sorted_.positions[place] = sorted_.positions[place - 1];
      }
      sorted_.keys[place] = row;
      sorted_.positions[place] = position;
    }
  }

  [[nodiscard]] std::int32_t end_of_trained(std::int32_t begin, std::int32_t end) const {
    return static_cast<std::int32_t>(
        std::lower_bound(sorted_.keys + begin, sorted_.keys + end, all_.trained_keys) -
        sorted_.keys);
  }

  /// Calls `visit(number, i)` for every key, without a branch that repeats would make hard to
  /// predict. The last call for each number is at that row's start. Returns the rows.
  template <class Visit>
  [[nodiscard]] std::int32_t visit_rows(std::int32_t bucket, const Visit& visit) const {
    const std::int32_t begin = starts_.data()[bucket];
    const std::int32_t end = end_of_trained(begin, starts_.data()[bucket + 1]);
    std::int32_t rows = 0;
    train::key before = train::ignored_key;
    for (std::int32_t i = begin; i < end; ++i) {
      visit(rows, i);
      rows += std::exchange(before, sorted_.keys[i]) != sorted_.keys[i] ? 1 : 0;
    }
    return rows;
  }

  const train::grouped& all_;
  pairs sorted_;
  pairs spare_;
  std::int32_t* counts_;
  cpu::scheduler* threads_;
  int tasks_;
  int low_bits_;
  int passes_;
  std::array<std::int32_t, buckets + 1> starts_{};
  std::array<std::int32_t, buckets + 1> rows_{};
};

}  // namespace rowpool::detail::host
