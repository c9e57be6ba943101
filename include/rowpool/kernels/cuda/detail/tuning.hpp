#pragma once

// The sizes that the kernels work in, and the launch choices. Plain C++. None affects results.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/formats/row_format.hpp>
#include <rowpool/lookup/detail/bag_source.hpp>

namespace rowpool::detail::gpu {

inline constexpr int warp_lanes = 32;
inline constexpr int block_warps = 4;
inline constexpr int block_threads = block_warps * warp_lanes;

/// The fewest lanes that share a row, and the most of its values that one of them keeps.
inline constexpr int min_group_lanes = 4;
inline constexpr int lane_values = 16;

/// Wider rows are done a panel of this many columns at a time.
inline constexpr int panel_columns = warp_lanes * lane_values;

/// Each lane resolves this many indices at a time.
inline constexpr int lane_rows = 2;

/// The most bags that a warp takes at once.
inline constexpr int run_bags = 16;

/// The most indices that a warp resolves at once, if those are all that its bags have.
inline constexpr int short_run_rows = 192;

/// A format's widest load: 16 bytes, or fewer if those would hold more than `lane_values`.
ROWPOOL_HOST_DEVICE constexpr int widest_load(row_format format) {
  return clamp(lane_values * bits_per_value(format) / 8, 4, 16);
}

/// The rows that a lane loads before it waits: 64 bytes of them, where that unrolls the work of no
/// more than 64 values. Rare loops are kept smaller, and 8-bit floats need registers to decode.
ROWPOOL_HOST_DEVICE constexpr int rows_in_flight(row_format format, int load_bytes, bool is_max) {
  const int values = load_bytes * 8 / bits_per_value(format);
  if (load_bytes == 16 && values == 16 && !has_scales(format)) {
    return 2;
  }
  return load_bytes < 4 || is_max ? 4 : 64 / (load_bytes > values ? load_bytes : values);
}

/// What may differ between architectures. The values are estimates from latency and bandwidth.
struct tuning_policy {
  int architecture;   ///< The first that it serves, such as 80.
  int busy_warps;     ///< A multiprocessor with this many hides the latency of memory.
  int run_rows;       ///< The indices that a run aims at, some way below `short_run_rows`.
  int long_bag_rows;  ///< A bag of this many rows is worth a second launch.
};

inline constexpr std::array<tuning_policy, 2> tuning_policies = {{
    {0, 16, 160, 1024},
    {90, 24, 160, 1024},
}};

/// What launch choices need to know of a GPU.
struct gpu_traits {
  int architecture;
  int multiprocessors;

  [[nodiscard]] constexpr const tuning_policy& policy() const {
    return *std::find_if(
        tuning_policies.rbegin(), tuning_policies.rend(),
        [&](const tuning_policy& each) { return each.architecture <= architecture; });
  }

  /// Enough blocks for the 32 warps that a multiprocessor may run at once.
  [[nodiscard]] constexpr int full_grid() const { return multiprocessors * 32 / block_warps; }
};

/// Each warp takes `run` consecutive bags or rows, and comes back for more if the grid is too
/// small.
struct launch_shape {
  int blocks;
  int run;
};

/// The longest runs, up to `longest`, that leave every multiprocessor busy.
constexpr launch_shape shape_for(const gpu_traits& device, std::int64_t items,
                                 std::int64_t longest) {
  const std::int64_t busy = std::int64_t{device.multiprocessors} * device.policy().busy_warps;
  const auto run =
      static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(clamp(items / busy, 1, longest))));
  constexpr std::int64_t max_blocks = 1 << 20;
  return {static_cast<int>(clamp(ceil_div(items, run * block_warps), 1, max_blocks)), run};
}

/// A run has a bag for each of the `max_groups` that a feature divides a warp into. A replayed
/// graph keeps its grid, which is therefore large enough for `max_bags` too.
constexpr launch_shape pooled_shape(const gpu_traits& device, int max_groups, std::int64_t bags,
                                    std::int64_t max_bags, std::int64_t indices) {
  const std::int64_t length =
      std::max<std::int64_t>(1, indices / std::max<std::int64_t>(1, max_bags));
  const std::int64_t longest = clamp(device.policy().run_rows / length, max_groups, run_bags);
  const launch_shape shape = shape_for(device, bags, longest);
  const std::int64_t replay_blocks =
      clamp(ceil_div(max_bags, shape.run * block_warps), 1, device.full_grid());
  return {std::max(shape.blocks, static_cast<int>(replay_blocks)), shape.run};
}

/// The launch of a sequence lookup or a conversion, in which a lane resolves one row of the run.
constexpr launch_shape gather_shape(const gpu_traits& device, std::int64_t rows) {
  // Each warp reads the fault record once, which is slow if that is in host memory.
  const launch_shape shape = shape_for(device, rows, warp_lanes);
  return {std::min(shape.blocks, 4 * device.full_grid()), shape.run};
}

/// The grid of a kernel that takes features along the grid's second axis.
struct feature_grid {
  int blocks_per_feature;
  int features;
};

constexpr feature_grid feature_grid_for(const gpu_traits& device, int features, std::int64_t bags,
                                        int bags_per_block) {
  const int max_blocks = 4 * device.full_grid();
  const int at_once = std::min(features, max_blocks);
  return {static_cast<int>(clamp(ceil_div(bags, std::int64_t{features} * bags_per_block), 1,
                                 max_blocks / at_once)),
          at_once};
}

/// The blocks of a kernel whose warps each take one item at a time.
constexpr int warp_per_item_blocks(const gpu_traits& device, std::int64_t items) {
  return static_cast<int>(clamp(ceil_div(items, block_warps), 1, 4 * device.full_grid()));
}

/// Whether to make a second launch for long bags. Only the device knows if there are any.
constexpr bool splits_long_bags(const gpu_traits& device, std::int64_t longest_possible) {
  return longest_possible >= device.policy().long_bag_rows;
}

/// A piece of a long bag is a chunk for each group of a warp, so it has at least a chunk's rows.
/// Only bags of more than a piece are spread, and each may end in a short one.
constexpr std::int64_t max_pieces(std::int64_t indices) { return 2 * (indices / chunk_rows); }

constexpr int long_bag_blocks(const gpu_traits& device, std::int64_t pieces) {
  return static_cast<int>(clamp(ceil_div(pieces, block_warps), 1, device.full_grid()));
}

}  // namespace rowpool::detail::gpu
