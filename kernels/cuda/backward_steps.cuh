#pragma once

// The kernels of a backward step that no optimizer changes. Each grid has one axis, and its warps
// stride over the items. In launch order:
//
// 1. `walk_bags`, a warp for each bag, marks the winners of a max.
// 2. `prepare_rows` has two sets of blocks. One looks for a gradient so large that a sum could
//    overflow. The other sums the chunks of hot rows (hot_rows.cuh).
// 3. `number_rows` counts the distinct rows, if a sparse gradient is to list them.
// 4. `begin_backward` checks each row's sum if there was a large value. Its last block then decides
//    whether the step proceeds.
// 5. `update_rows` (backward.cuh) or `accumulate_rows` sums each row's gradient and applies it. For
//    the gradient of the weights, `walk_bags` runs here instead.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/sorted_rows.cuh>
#include <rowpool/train/detail/gradient_checks.hpp>

#include "hot_rows.cuh"
#include "last_block.cuh"
#include "scan.cuh"

namespace rowpool::detail::gpu {

/// The winners of a max, and then if asked the gradient of the weights.
template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY walk_bags(const train::backward_call call) {
  const train::grouped& all = call.all;
  const bool of_weights = call.what == train::backward_call::kind::weight_gradient;
  const int bags =
      (of_weights ? all.progress->proceeds : !all.progress->refused) ? all.bag_count : 0;
  for (std::int64_t number = grid_warp(); number < bags; number += grid_warps()) {
    const train::bag_entry bag = all.bags[number];
    train::mark_winners(warp_team(), all, bag);
    __syncwarp();
    if (of_weights) {
      train::differentiate_weights(warp_team(), all, bag, call.limit, call.values);
    }
  }
}

/// The whole warp scans `count` items of the gradient. A lane finds each, and groups read them.
ROWPOOL_DEVICE bool has_large_values(const train::grouped& all, std::int64_t first, int count) {
  constexpr int in_flight = 4;
  const train::gradient_scan scan(all);
  const train::gradient_span own =
      warp_lane() < count ? scan.values_of(first + warp_lane()) : train::gradient_span{};
  const unsigned read = __ballot_sync(all_lanes, own.count > 0);
  const bool in_pieces = __all_sync(
      all_lanes, own.count == 0 || float_rows::of(all.gradient_format, address_of(own.values),
                                                  static_cast<int>(own.count))
                                       .in_pieces);
  const auto widest = static_cast<int>(warp_team::greatest(static_cast<std::uint64_t>(own.count)));
  auto& spans = warp_shared<pack<train::gradient_span, warp_lanes>>().at;
  __syncwarp();
  if (own.count > 0) {
    spans[__popc(read & ((1U << warp_lane()) - 1))] = own;
  }
  __syncwarp();

  const lane_group group(training_lanes(lane_pieces * widest));
  std::uint32_t largest = 0;
#pragma unroll 1
  for (int next = group.number(); next < __popc(read); next += in_flight * group.count()) {
#pragma unroll 1
    for (int column = 0; column < widest; column += 4 * group.size) {
      piece loaded[in_flight][1];
#pragma unroll
      for (int r = 0; r < in_flight; ++r) {
        const train::gradient_span& span = spans[min(next + r * group.count(), __popc(read) - 1)];
        float_rows{all.gradient_format, in_pieces, static_cast<int>(span.count)}.load(
            span.values, lane_columns(group, column), loaded[r]);
      }
#pragma unroll
      for (int r = 0; r < in_flight; ++r) {
        float_rows{all.gradient_format}.widen(loaded[r]);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          largest = max(largest, to_bits(loaded[r][0].at[i]) & ~float_sign);
        }
      }
    }
  }
  return largest >= scan.bound();
}

/// The quick scan of `gradient_checks.hpp`, by warp `warp` of `warps`, which take `run` items at a
/// time.
ROWPOOL_DEVICE void scan_gradient(const train::grouped& all, std::int64_t warp, std::int64_t warps,
                                  int run) {
  const std::int64_t items = train::gradient_scan::items(all);
  bool large = false;
#pragma unroll 1
  for (std::int64_t first = warp * run; first < items; first += warps * run) {
    large |= has_large_values(all, first, static_cast<int>(min(items - first, std::int64_t{run})));
  }
  const int weighted =
      all.has_weights && all.kind == train::gradient_kind::pooled ? all.positions : 0;
#pragma unroll 4
  for (std::int64_t i = warp * warp_lanes + warp_lane(); i < weighted; i += warps * warp_lanes) {
    large |= (all.key_at(i) < all.trained_keys) &
             ((to_bits(all.occurrences[i].coefficient) & ~float_sign) >=
              to_bits(train::gradient_scan::largest_weight));
  }
  if (__any_sync(all_lanes, large) && warp_lane() == 0) {
    all.progress->suspect = true;
  }
}

/// The blocks of `scan` come last, since they end sooner.
template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY prepare_rows(const train::backward_call call,
                                                    launch_shape scan) {
  const train::grouped& all = call.all;
  if (all.progress->refused) {
    return;
  }
  const int summing = static_cast<int>(gridDim.x) - scan.blocks;
  if (static_cast<int>(blockIdx.x) < summing) {
    chunk_summer(call).run(summing);
  } else {
    scan_gradient(all, grid_warp() - summing * block_warps, scan.blocks * block_warps, scan.run);
  }
}

/// Blocks of `scan_threads`, with the scan's words cleared in the grouping's spare keys.
template <int = 0>
__global__ void __launch_bounds__(scan_threads, 4) number_rows(const train::grouped all) {
  __shared__ scan_memory shared;
  scan_items(
      shared, all.positions + 1, all.spare_keys,
      [&](std::int64_t i) {
        const train::key row = sorted_key(all, static_cast<int>(i));
        return row < all.trained_keys && row != sorted_key(all, static_cast<int>(i) - 1) ? 1 : 0;
      },
      [&](std::int64_t i, std::int64_t before) {
        all.starts[i] = static_cast<std::int32_t>(before);
        if (i == all.positions) {
          all.progress->rows = before;
        }
      });
}

template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY begin_backward(const train::backward_call call,
                                                      fault_record* record) {
  train::progress& state = *call.all.progress;
  const std::int64_t positions = state.suspect ? walked_positions(call.all) : 0;
#pragma unroll 1
  for (std::int64_t first = grid_warp() * warp_lanes; first < positions;
       first += grid_warps() * warp_lanes) {
    const sorted_run run(call.all, first, warp_lanes);
#pragma unroll 1
    for (unsigned left = run.heads; left != 0; left &= left - 1) {
      if (const std::uint64_t bad =
              train::first_bad_entry(warp_team(), call, run.row_at(call.all, first_lane_of(left)));
          bad != train::no_entry) {
        atomicMin(reinterpret_cast<unsigned long long*>(&state.first_bad_entry),
                  static_cast<unsigned long long>(bad));
      }
    }
  }
  if (is_last_block(&state.finished_blocks) && threadIdx.x == 0) {
    if (const fault_record found = call.begin(); found.kind != fault_kind::none) {
      *record = found;
    }
  }
}

/// The `Finish` that adds to a sparse or dense gradient.
struct row_accumulator {
  using place = float*;
  using layout = float_rows;

  const train::backward_call& call;

  [[nodiscard]] ROWPOOL_DEVICE bool is_dense() const {
    return call.what == train::backward_call::kind::add_dense;
  }

  /// Only a sparse gradient needs the number of a row.
  [[nodiscard]] ROWPOOL_DEVICE std::int64_t number_at(std::int64_t position) const {
    return is_dense() || call.all.kind == train::gradient_kind::dense ? position
                                                                      : call.all.starts[position];
  }

  [[nodiscard]] ROWPOOL_DEVICE place locate(const train::table_entry& table, std::int64_t stored,
                                            std::int64_t position) const {
    return call.claim_row(true, number_at(position), table, stored);
  }

  [[nodiscard]] ROWPOOL_DEVICE layout layout_of(const train::table_entry& table) const {
    const std::int64_t apart = is_dense() ? table.first_value : call.value_stride;
    return float_rows::of(row_format::fp32, address_of(call.values) | 4 * apart,
                          static_cast<int>(table.weights.width));
  }

  ROWPOOL_DEVICE static row_access access_of(const layout& rows) {
    return rows.in_pieces ? row_access::whole_fp32 : row_access::any;
  }

  template <row_access Access>
  [[nodiscard]] ROWPOOL_DEVICE pack<piece, lane_pieces> load(const float* row, const layout& rows,
                                                             const lane_columns& columns) const {
    pack<piece, lane_pieces> loaded{};
    const float_rows floats = rows.known<Access != row_access::any, true>();
    if (is_dense()) {
      floats.load(reinterpret_cast<const std::byte*>(row), columns, loaded.at);
    }
    return loaded;
  }

  template <row_access Access>
  ROWPOOL_DEVICE void apply(float* row, const layout& rows, const lane_group& group,
                            pack<piece, lane_pieces> totals,
                            const piece (&sums)[lane_pieces]) const {
#pragma unroll
    for (int c = 0; c < 4 * lane_pieces; ++c) {
      totals.at[c / 4].at[c % 4] += sums[c / 4].at[c % 4];
    }
    rows.known<Access != row_access::any>().template store<float>(reinterpret_cast<std::byte*>(row),
                                                                  lane_columns(group), totals.at);
#pragma unroll 1
    for (std::int64_t c = rows.width + group.lane; c < call.all.widest && !is_dense();
         c += group.size) {
      row[c] = 0;
    }
  }

  ROWPOOL_DEVICE void in_memory(const train::table_entry& table, std::int64_t stored,
                                std::int64_t position, const float* gradients,
                                float* /*room*/) const {
    call.add_row(warp_team(), number_at(position), table, stored, gradients);
  }
};

template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY accumulate_rows(const train::backward_call call, int run) {
  const row_accumulator accumulator{call};
  row_walker(call, accumulator).walk(run);
}

}  // namespace rowpool::detail::gpu
