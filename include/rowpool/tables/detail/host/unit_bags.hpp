// Constant arguments that let a pooling kernel decode rows one by one.
#pragma once

#include <array>
#include <cstdint>

#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

/// A tile takes bags until it has `tile_rows`, and the last may be a whole chunk.
inline constexpr std::int32_t tile_capacity = tile_rows + chunk_rows;

/// The weights of an unweighted bag, and the factors of a sum: one kernel then serves all.
inline constexpr auto ones = [] {
  std::array<float, tile_capacity> values{};
  values.fill(1);
  return values;
}();

/// The ends of bags that have one row each.
inline constexpr auto one_row_each = [] {
  std::array<std::int32_t, tile_capacity> ends{};
  for (std::size_t bag = 0; bag < ends.size(); ++bag) {
    ends[bag] = static_cast<std::int32_t>(bag + 1);
  }
  return ends;
}();

}  // namespace rowpool::detail::host
