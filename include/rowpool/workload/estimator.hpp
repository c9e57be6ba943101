#pragma once

// Finds the config that replays real ids. Memory follows the number of distinct ids. All arrays are
// in host memory, and any number of threads may call at once.

#include <cstdint>
#include <span>

#include <rowpool/core/index_span.hpp>
#include <rowpool/io/requests.hpp>
#include <rowpool/workload/config.hpp>

namespace rowpool::workload {

/// As a table's rows, lets the estimator choose the fewest that explain the ids. That can be more
/// than the largest id, since a sample misses rare rows.
inline constexpr std::int64_t unknown_rows = -1;

/// A distribution that was fitted to real ids, with counts of those ids.
struct id_estimate {
  id_distribution ids;
  std::int64_t rows = 0;   ///< The rows that the distribution spans.
  std::int64_t count = 0;  ///< The ids that name a row. The others are left out.
  std::int64_t distinct = 0;
  std::int64_t largest = -1;
};

/// Fits a distribution to ids in host memory: heavy hitters as FBGEMM picks them, and the tail over
/// `rows` that gives as many distinct ids as these have, in the whole and in random parts of any
/// size. The order of the ids does not matter.
ROWPOOL_API result<id_estimate> estimate_ids(index_span ids, std::int64_t rows = unknown_rows);

/// Finds the config that replays a request: each feature's distribution of ids, as `estimate_ids`
/// fits it, with its batch size and bag lengths. Without a `feature_table_map`, feature f reads
/// table f.
ROWPOOL_API result<data_config> estimate_config(const io::stored_request& request,
                                                std::span<const table_shape> tables);

}  // namespace rowpool::workload
