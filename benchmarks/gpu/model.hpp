#pragma once

// The tables and requests of a lookup or a training step.

#include <cstdint>
#include <span>
#include <vector>

#include "benchmarks/gpu/rig.hpp"

namespace rowpool::gpu_cases {

struct shape {
  row_format format = row_format::fp32;
  std::int64_t width = 128;
  std::int64_t batch = 1;
  std::vector<std::int64_t> bag_sizes{};  ///< For each feature, which has its own table.
  std::vector<std::int64_t> most_rows{};  ///< The same. Without it, tables are equal.
  double bag_sigma = 0;
  double zipf = 0;
  bool pools = true;
  pace how = pace::queued;
};

/// Refills the rig's arena and divides it among the tables.
class model {
 public:
  model(rig& on, shape wanted);

  [[nodiscard]] const std::vector<mutable_table_view>& tables() const { return tables_; }
  [[nodiscard]] std::size_t inputs() const { return ids_.size(); }
  bags operator[](std::size_t input) const { return {ids_[input], offsets_}; }

  [[nodiscard]] std::int64_t bag_count() const { return std::ssize(host_offsets_) - 1; }
  [[nodiscard]] std::int64_t longest_bag() const { return longest_bag_; }

  /// The ids of `count` bags of input 0, on the host.
  [[nodiscard]] std::span<const std::int32_t> ids_of(std::int64_t bag, std::int64_t count) const;
  [[nodiscard]] std::span<const std::int32_t> all_ids() const { return host_ids_; }

  /// The row of the arena's block that an id of a feature starts as.
  [[nodiscard]] std::int64_t block_row(std::int64_t feature, std::int64_t id) const;

  /// Some dozens of bags, spread over all features.
  [[nodiscard]] std::vector<std::int64_t> sampled_bags() const;

  /// Compares those bags of the lookup of input 0 with the double-precision reference.
  void check_lookup(const rig& on, tensor_view<float, 2> out) const;

  /// The sectors of rows, ids and offsets that a lookup reads.
  [[nodiscard]] std::int64_t sectors_read(const rig& on) const;

  /// Records all that PyTorch needs to repeat the case.
  void describe(record& out) const;

 private:
  void place_tables(const arena& memory);
  void draw_requests(const rig& on);

  shape shape_;
  std::vector<mutable_table_view> tables_;
  std::vector<std::int64_t> first_rows_;
  std::vector<std::int32_t> host_offsets_;
  std::vector<std::int32_t> host_ids_;
  std::int64_t longest_bag_ = 1;
  cudart::array<std::int32_t> offsets_;
  std::vector<cudart::array<std::int32_t>> ids_;
};

}  // namespace rowpool::gpu_cases
