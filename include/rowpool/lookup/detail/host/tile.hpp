#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <rowpool/lookup/detail/host/plan.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

/// Which piece of its bags' results a group makes.
struct piece {
  std::int64_t first_column;
  bool first_chunk;
  bool last_chunk;
  bool measure_only;  ///< The first sweep over a wide row that is to be quantized.
};

inline constexpr piece whole_result{0, true, true, false};

/// Consecutive bags of one feature, whose results are evenly spaced.
struct bag_group {
  const prepared_feature* feature;
  const float* weights;      ///< By row, from the group's first.
  const std::int32_t* ends;  ///< By bag, counted from the group's first row.
  const float* factors;      ///< By bag.
  std::byte* out;
  std::int64_t out_stride;
  std::int64_t first_bag;  ///< Within the feature; in a sequence lookup, an index's position.
  std::int32_t first_row;
  std::int32_t bags;
  piece part;
};

/// Some hundreds of rows whose addresses are known, with the bags that they make up. Tiles may span
/// features, so that prefetching runs on from one table into the next.
struct tile {
  std::array<address, tile_capacity + max_lookahead> rows;
  std::array<address, tile_capacity> scales;  ///< Only if any table needs them.
  std::array<float, tile_capacity> weights;
  std::array<std::int32_t, tile_bags> ends;
  std::array<float, tile_bags> factors;
  std::array<bag_group, tile_groups> groups;
  std::int32_t row_count = 0;
  std::int32_t bag_count = 0;
  std::int32_t group_count = 0;

  [[nodiscard]] bool full() const {
    return row_count >= tile_rows || bag_count == tile_bags || group_count == tile_groups;
  }

  void clear() { row_count = bag_count = group_count = 0; }
};

}  // namespace rowpool::detail::host
