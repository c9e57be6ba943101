#pragma once

// Every pass of the operators, for the back ends that compile them.

#include <rowpool/ops.hpp>

// clang-format off
#define ROWPOOL_FOR_EACH_PASS(X) \
  X(check_range) X(check_rising) X(check_ends) X(check_room) \
  X(sum_lengths) X(sort_keys) X(running_sums) X(row_sums) \
  X(number_segments) X(sum_segments) X(fill_entries) X(write_dense) \
  X(write_jagged) X(total_lengths) X(sum_chosen) X(write_lengths) \
  X(copy_chosen_rows) X(copy_chosen) X(list_keys) X(sum_copies) \
  X(scatter_positions) X(check_inverse) X(check_expansion) X(list_id_keys) \
  X(count_distinct) X(write_distinct) X(deal_distinct) X(check_sharding) \
  X(check_batch_total) X(count_buckets) X(fill_buckets) X(copy_runs) \
  X(check_runs) X(sum_blocks) X(sum_widths) X(list_blocks) \
  X(check_bags) X(expand_rows) X(sum_block_sizes) X(collapse_rows)
// clang-format on
