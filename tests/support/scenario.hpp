#pragma once

// A random model with a random request, which can be run in every way that the API allows.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "src/reference/reference.hpp"
#include "tests/support/back_end.hpp"
#include "tests/support/tables.hpp"

namespace rowpool::test {

enum class request_form { concatenated, offsets, lengths };

struct run_options {
  bool sequence = false;
  request_form form = request_form::concatenated;
  bool wide_indices = false;
  bool wide_offsets = false;
  row_format output = row_format::fp32;  ///< FP32, FP16, BF16 or INT8.
  std::int64_t out_padding = 0;          ///< Elements after each row of a matrix.
};

struct outcome {
  std::vector<std::byte> out;
  std::vector<std::int64_t> fault_counts;

  bool operator==(const outcome&) const = default;
};

class scenario {
 public:
  /// Each feature has up to `most_samples` bags from each rank.
  scenario(std::uint64_t seed, std::int64_t most_samples);

  [[nodiscard]] run_options random_options();

  /// Throws `error` if the lookup fails.
  [[nodiscard]] outcome run(const back_end& exec, const run_options& how) const;

  /// Compares with the reference. Bytes written outside any result count as wrong values too.
  [[nodiscard]] reference::verdict check(const outcome& got, const run_options& how) const;

  /// The bad indices of each feature, if the policy counts them.
  [[nodiscard]] std::vector<std::int64_t> expected_fault_counts() const;

 private:
  struct feature_data {
    std::vector<std::int64_t> indices;
    std::vector<std::int64_t> offsets{0};
    std::vector<float> weights;
    std::int64_t bad_indices = 0;
  };

  void add_table();
  void add_feature();
  void add_bags(std::size_t f, std::int64_t count, bool weighted);

  template <class T>
  status run_as(const back_end& exec, const request& input, const run_options& how,
                outcome& got) const;

  [[nodiscard]] const table_view& table_of(std::size_t f) const;
  [[nodiscard]] std::int64_t result_bytes(std::size_t f, const run_options& how) const;
  [[nodiscard]] std::int64_t row_stride(const run_options& how) const;  ///< In bytes.
  [[nodiscard]] std::int64_t out_rows(const run_options& how) const;

  /// The byte at which each pooled result starts, by feature and bag, and the bytes of the output.
  [[nodiscard]] std::vector<std::vector<std::int64_t>> pooled_starts(const run_options& how,
                                                                     std::int64_t& size) const;

  dice dice_;
  bounds_policy policy_;
  std::deque<tight_table> storage_;
  std::deque<std::vector<std::int32_t>> remaps_;
  std::vector<table_view> tables_;
  std::vector<feature> features_;
  std::vector<feature_data> data_;
  std::int64_t ranks_;                     ///< 0 for a fixed batch.
  std::vector<std::int64_t> batch_sizes_;  ///< [features, ranks], or one for each feature.
};

}  // namespace rowpool::test
