#pragma once

// The tables, batches and bags that a checked config stands for.

#include <cstdint>
#include <vector>

#include <rowpool/workload/config.hpp>

#include "src/support/random/stream.hpp"

namespace rowpool::workload::detail {

using rowpool::detail::random_stream;

/// An entry of a list that may not have been given.
template <class T>
const T& entry_or(const std::vector<T>& list, std::int64_t feature, const T& otherwise) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): like std::min.
  return list.empty() ? otherwise : list.data()[feature];
}

struct drawn_tables {
  std::vector<table_shape> shapes;
  std::vector<std::int64_t> of_feature;
};

drawn_tables draw_tables(const data_config& config, random_stream random);

/// 0 for a fixed batch.
std::int64_t ranks_of(const batch_shape& batch);

/// [features, ranks], with one rank for a fixed batch.
std::vector<std::int64_t> draw_batch_sizes(const data_config& config, random_stream random);

std::vector<std::int64_t> draw_lengths(const bag_shape& shape, std::int64_t feature,
                                       std::int64_t bags, random_stream random);

}  // namespace rowpool::workload::detail
