#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include <rowpool/storage/row_store.hpp>

#include "src/harness/random.hpp"
#include "src/harness/timing.hpp"

namespace rowpool::bench {

/// Rows of a store's first table, for timing the store. What is written is each id's seeded row, so
/// any read can be checked. Failures throw `error`.
class row_batch {
 public:
  explicit row_batch(const storage::schema& tables)
      : empty_(storage::make_memory_store(tables).value()),
        record_bytes_(static_cast<std::size_t>(tables.tables[0].record_bytes())) {}

  void take_range(std::int64_t first, std::int64_t count) {
    resize(count);
    std::iota(ids_.begin(), ids_.end(), first);
  }

  void take(std::span<const std::int64_t> ids) {
    resize(std::ssize(ids));
    std::ranges::copy(ids, ids_.begin());
  }

  void draw(std::int64_t count, const id_sampler& sample, random_stream& random) {
    resize(count);
    std::ranges::generate(ids_, [&] { return sample(random); });
  }

  /// `write` and `read` return the seconds that the store took.
  double write(storage::row_store& to) {
    empty_->get({0, ids_, records_}).throw_if_error();
    return seconds_of([&] { to.put({0, ids_, records_}).throw_if_error(); });
  }

  double read(const storage::row_reader& from) {
    return seconds_of([&] {
      from.get({0, ids_, records_}, storage::unseen_rows::zeros).throw_if_error();
    });
  }

  /// Whether the last read gave the seeded rows.
  [[nodiscard]] bool is_right() const {
    std::vector<std::byte> expected(records_.size());
    empty_->get({0, ids_, expected}).throw_if_error();
    return records_ == expected;
  }

 private:
  void resize(std::int64_t count) {
    ids_.resize(static_cast<std::size_t>(count));
    records_.resize(ids_.size() * record_bytes_);
  }

  std::shared_ptr<storage::row_store> empty_;
  std::size_t record_bytes_;
  std::vector<std::int64_t> ids_;
  std::vector<std::byte> records_;
};

}  // namespace rowpool::bench
