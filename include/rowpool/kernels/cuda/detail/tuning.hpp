#pragma once

// The sizes that the kernels work in, and the launch choices. Plain C++. None affects results.

#include <algorithm>
#include <cstdint>
#include <optional>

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

/// The most bags that a warp of a lean kernel takes at once.
inline constexpr int lean_run_bags = 2 * warp_lanes;

/// The most indices that a warp resolves at once, if those are all that its bags have.
inline constexpr int short_run_rows = 192;

/// The bits that a reader steps on for each column. One of blocks counts a byte, and finds the
/// column's real place itself.
ROWPOOL_HOST_DEVICE constexpr int column_bits(row_format format) {
  return has_blocks(format) ? 8 : bits_per_value(format);
}

/// A format's widest load: 16 bytes, or fewer if those would hold more than `lane_values`.
ROWPOOL_HOST_DEVICE constexpr int widest_load(row_format format) {
  return clamp(lane_values * column_bits(format) / 8, 4, 16);
}

/// The rows that a lane loads before it waits: 64 bytes of them, where that unrolls the work of no
/// more than 64 values. Rare loops are kept smaller, and 8-bit floats need registers to decode.
/// Blocks are prefetched instead.
ROWPOOL_HOST_DEVICE constexpr int rows_in_flight(row_format format, int load_bytes, bool is_max) {
  const int values = load_bytes * 8 / column_bits(format);
  if (has_blocks(format)) {
    return 1;
  }
  if (load_bytes == 16 && values == 16 && !has_biases(format)) {
    return 2;
  }
  return load_bytes < 4 || is_max ? 4 : 64 / (load_bytes > values ? load_bytes : values);
}

/// Whether there are lean kernels for rows that take such loads. Row scales often leave a row less
/// aligned than its codes could be.
ROWPOOL_HOST_DEVICE constexpr bool has_lean_kernels(row_format format, int load_bytes) {
  return load_bytes == widest_load(format) ||
         (has_biases(format) && load_bytes >= 4 && load_bytes < widest_load(format));
}

/// As `rows_in_flight`, in a lean kernel, which has registers for twice as much FP32. Blocks wait
/// in shared memory, as many as the weights leave room for and as ptxas can decode without spills.
ROWPOOL_HOST_DEVICE constexpr int lean_rows_in_flight(row_format format, int load_bytes,
                                                      bool has_weights = false) {
  if (has_blocks(format)) {
    const bool is_heavy = bits_per_value(format) > 4 || format == row_format::mxfp4_ocp;
    return is_heavy || has_weights ? 2 : 4;
  }
  const int values = load_bytes * 8 / bits_per_value(format);
  return format == row_format::fp32 ? 8 : 64 / (load_bytes > values ? load_bytes : values);
}

/// The launch choices, which the stage `sweep` of gpu-check varies.
struct launch_choices {
  int busy_warps = 12;      ///< A multiprocessor with this many hides the latency of memory.
  int run_work = 240;       ///< The indices that a warp takes of a large pooled lookup,
  int bag_work = 3;         ///< among which each bag counts as so many.
  int sequence_rows = 128;  ///< The rows that a warp takes of a large sequence lookup.
  int least_batches = 2;    ///< Of rows in flight: a warp with fewer would hardly end sooner.
  /// The indices and bags that a warp takes of a grouping: for bags of one, six whole rounds.
  int grouping_work = 384;
  int update_rows = 32;        ///< The sorted indices that a warp takes of a large step, up to 32.
  int long_bag_rows = 512;     ///< A bag of this many rows is worth a second launch.
  int small_sort_tiles = 256;  ///< A sort that needs more takes larger ones.
  int hot_places = 1;          ///< At how many places a block looks for hot rows' chunks.
  int uses_lean = 1;           ///< If 0, every lookup takes the general kernels.
};

/// Replaces the choices of the plans that are made from now on, for a benchmark or a test. No other
/// thread may be in a call. rowpool::cuda defines it.
ROWPOOL_API void override_choices(const std::optional<launch_choices>& choices);

/// What launch choices need to know of a GPU.
struct gpu_traits {
  int architecture;
  int multiprocessors;
  launch_choices choices{};

  [[nodiscard]] constexpr std::int64_t busy_warps() const {
    return std::int64_t{multiprocessors} * choices.busy_warps;
  }

  /// Enough blocks for the 32 warps that a multiprocessor may run at once.
  [[nodiscard]] constexpr int full_grid() const { return multiprocessors * 32 / block_warps; }
};

/// How a kernel covers a plan's rows.
struct row_coverage {
  int batch_rows;  ///< That a warp has in flight, at most.
  int panels;      ///< The warps that share a row.
  int warps;       ///< That have as many bytes in flight as one warp of a lean kernel.
};

/// The warps that `indices` can keep busy.
constexpr std::int64_t useful_warps(const gpu_traits& device, const row_coverage& rows,
                                    std::int64_t indices) {
  return std::min(ceil_div(device.busy_warps() * rows.warps, rows.panels),
                  ceil_div(indices, std::int64_t{rows.batch_rows} * device.choices.least_batches));
}

/// Each feature has a warp to begin with, and the kernel deals out the others by work.
constexpr int warps_with_features(std::int64_t warps, std::int64_t items, int features) {
  // Shares are reckoned in floats.
  constexpr std::int64_t most = 1 << 22;
  return static_cast<int>(clamp(std::min(warps, items), 1, most) + features - 1);
}

/// `indices` and `bags` are the most that the buffers hold, so a replayed graph has enough too.
constexpr int pooled_warps(const gpu_traits& device, const row_coverage& rows, int features,
                           std::int64_t bags, std::int64_t indices) {
  const std::int64_t work = indices + device.choices.bag_work * bags;
  return warps_with_features(
      std::max(ceil_div(work, device.choices.run_work), useful_warps(device, rows, indices)), bags,
      features);
}

constexpr int sequence_warps(const gpu_traits& device, const row_coverage& rows, int features,
                             std::int64_t indices) {
  return warps_with_features(std::max(ceil_div(indices, device.choices.sequence_rows),
                                      useful_warps(device, rows, indices)),
                             indices, features);
}

constexpr int grouping_warps(const gpu_traits& device, int features, std::int64_t bags,
                             std::int64_t indices) {
  const std::int64_t work = indices + bags;
  return warps_with_features(
      std::max(ceil_div(work, device.choices.grouping_work),
               std::min(ceil_div(work, 2 * warp_lanes), device.busy_warps() / 2)),
      bags, features);
}

/// Each warp takes `run` consecutive rows, and comes back for more if the grid is too small.
struct launch_shape {
  int blocks;
  int run;
};

/// The shortest runs that leave no warp waiting for a multiprocessor: multiples of `step`, up to
/// `longest`.
constexpr launch_shape shape_for(const gpu_traits& device, std::int64_t rows, int step,
                                 int longest) {
  const auto run = static_cast<int>(
      std::min<std::int64_t>(round_up(rows / device.busy_warps() + 1, step), longest));
  return {static_cast<int>(
              clamp(ceil_div(rows, std::int64_t{run} * block_warps), 1, 4 * device.full_grid())),
          run};
}

/// A lane resolves one row of a conversion's run.
constexpr launch_shape conversion_shape(const gpu_traits& device, std::int64_t rows) {
  return shape_for(device, rows, 1, warp_lanes);
}

/// In a backward pass, a lane keeps this many pieces of four columns of a row in registers.
inline constexpr int lane_pieces = 2;
inline constexpr int widest_in_registers = 4 * lane_pieces * warp_lanes;

/// The lanes that share such a row. Two cover a sector of FP32.
ROWPOOL_HOST_DEVICE constexpr int training_lanes(std::int64_t width) {
  int lanes = 2;
  while (lanes < warp_lanes && 4 * lane_pieces * lanes < width) {
    lanes *= 2;
  }
  return lanes;
}

/// A lane resolves one sorted index of an update's run.
constexpr launch_shape update_shape(const gpu_traits& device, std::int64_t positions,
                                    std::int64_t widest) {
  return shape_for(device, positions,
                   device.choices.least_batches * warp_lanes / training_lanes(widest),
                   std::min(device.choices.update_rows, warp_lanes));
}

/// The blocks that look for the chunks of hot rows. A thread looks at one place at most.
constexpr int hot_row_blocks(const gpu_traits& device, std::int64_t places) {
  const std::int64_t wanted =
      std::min<std::int64_t>(ceil_div(places, device.choices.hot_places), 4 * device.full_grid());
  return static_cast<int>(std::max(wanted, ceil_div(places, block_threads)));
}

/// A lane finds one item of a run of the gradient's quick scan.
constexpr launch_shape scan_shape(const gpu_traits& device, std::int64_t items) {
  return shape_for(device, items, warp_lanes / 2, warp_lanes);
}

/// A block of a scan takes a tile of items at a time.
inline constexpr int scan_threads = 256;
inline constexpr int scan_lane_items = 4;
inline constexpr int scan_tile = scan_threads * scan_lane_items;

/// The words that several blocks share in a scan, which start as zeros.
constexpr std::int64_t scan_words(std::int64_t items) { return 1 + 2 * ceil_div(items, scan_tile); }

/// Blocks of `scan_threads`, no more than run at once.
constexpr int resident_blocks(const gpu_traits& device, std::int64_t wanted) {
  return static_cast<int>(clamp(wanted, 1, device.full_grid() * block_threads / scan_threads));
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
  return longest_possible >= device.choices.long_bag_rows;
}

/// A piece of a long bag is a chunk for each group of a warp, so it has at least a chunk's rows.
/// Only bags of more than a piece are spread, and each may end in a short one.
constexpr std::int64_t max_pieces(std::int64_t indices) { return 2 * (indices / chunk_rows); }

constexpr int long_bag_blocks(const gpu_traits& device, std::int64_t pieces) {
  return static_cast<int>(clamp(ceil_div(pieces, block_warps), 1, device.full_grid()));
}

}  // namespace rowpool::detail::gpu
