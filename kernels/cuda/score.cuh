#pragma once

// Dot products of queries with rows of any format.
//
// Grid: one axis. Each warp takes a slice of one query's candidates, 32 at a time, of which each
// lane resolves one. For each panel of columns, the warp stages the query in shared memory, and its
// groups take the rows in turn. Each lane then writes its score, or offers it to the slice's list.
//
// The columns that a lane adds up follow from the format and the width alone. So a table's
// alignment, which chooses the reader, changes no bit.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/resolve.cuh>
#include <rowpool/kernels/cuda/detail/warp_team.cuh>
#include <rowpool/ops/detail/score_job.hpp>

#include "faults.cuh"
#include "runs.cuh"

namespace rowpool::detail::gpu {

/// A warp's shared memory.
struct scoring_context {
  warp_tile tile;
  device_feature feature;
  ops::detail::list_state list;
  std::int64_t item;
  std::int64_t query;
  ops::detail::place_range places;  ///< That are left.
};

/// Where a row's score builds up: in the half of the tile that has no rows.
ROWPOOL_DEVICE float& score_of(warp_tile& tile, int number) {
  return reinterpret_cast<float*>(tile.rows + warp_lanes)[number];
}

/// Adds a staged panel's part to the scores of the tile's rows.
template <class Reader>
ROWPOOL_DEVICE void add_panel(warp_tile& tile, const device_feature& feature, int first_column,
                              int columns) {
  constexpr int part_values = widest_load(Reader::format) * 8 / column_bits(Reader::format);
  constexpr int in_flight = has_blocks(Reader::format) ? 1 : Reader::values == lane_values ? 2 : 4;
  const int parts = (min(feature.width, panel_columns) - 1) / part_values + 1;
  const lane_group group(1 << (32 - __clz(clamp(parts, min_group_lanes, warp_lanes) - 1)));
  const column_panel panel = panel_of(feature, group.size, first_column, columns);
#pragma unroll 1
  for (int first = group.first; first < group.first + group.size; first += in_flight) {
    float sums[in_flight] = {};
#pragma unroll 1
    for (int column = group.lane * part_values; column < columns;) {
      const int byte = column / Reader::values * Reader::bytes;
      const auto codec = Reader::decoder_for(feature, first_column + column);
      typename Reader::slice loaded[in_flight] = {};
#pragma unroll
      for (int r = 0; r < in_flight; ++r) {
        if (const std::byte* codes = tile.rows[first + r].codes) {
          loaded[r] = Reader::load(codes + panel.first_byte + byte, panel.bytes - byte);
        }
      }
#pragma unroll
      for (int r = 0; r < in_flight; ++r) {
        const auto values =
            decode<Reader>(Reader::open(loaded[r], tile.rows[first + r].factors, codec), codec);
        const auto asked = pack_at<Reader::values>(tile.staged + column);
#pragma unroll
        for (int i = 0; i < Reader::values; ++i) {
          sums[r] = fmaf(values.at[i], asked.at[i], sums[r]);
        }
      }
      column += Reader::values;
      column += column % part_values == 0 ? (group.size - 1) * part_values : 0;
    }
#pragma unroll
    for (int r = 0; r < in_flight; ++r) {
#pragma unroll 1
      for (int distance = 1; distance < group.size; distance *= 2) {
        sums[r] += __shfl_xor_sync(all_lanes, sums[r], distance);
      }
      if (group.lane == 0) {
        score_of(tile, first + r) += sums[r];
      }
    }
  }
}

/// Lane i gives a stored row or `pruned`, and returns its score.
template <class Formats>
ROWPOOL_DEVICE float score_rows(scoring_context& context, const ops::detail::scoring& work,
                                std::int64_t row) {
  warp_tile& tile = context.tile;
  const device_feature& feature = context.feature;
  tile.rows[warp_lane()] = {row != pruned ? feature.codes + row * feature.row_stride : nullptr,
                            factors_of_row(feature, row)};
  score_of(tile, warp_lane()) = 0;
#pragma unroll 1
  for (int first = 0; first < feature.width;) {
    const int columns = min(feature.width - first, panel_columns);
    __syncwarp();
#pragma unroll 4
    for (int column = warp_lane(); column < round_up(columns, lane_values); column += warp_lanes) {
      tile.staged[column] =
          column < columns ? __ldg(&work.queries(context.query, first + column)) : 0;
    }
    __syncwarp();
    Formats::with_reader(feature.reader, [&](auto reader) ROWPOOL_INLINED {
      add_panel<decltype(reader)>(tile, feature, first, columns);
    });
    first += columns;
  }
  __syncwarp();
  return tile.rows[warp_lane()].codes != nullptr ? score_of(tile, warp_lane()) : 0;
}

/// Returns false if this lane's place, of the next 32, has no candidate.
ROWPOOL_DEVICE bool candidate_of(const scoring_context& context, const ops::detail::scoring& work,
                                 std::int64_t& id) {
  const std::int64_t place = context.places.first + warp_lane();
  if (place >= context.places.end) {
    return false;
  }
  if (work.is_whole_table()) {
    return ops::detail::id_at(context.feature.table, place, id);
  }
  id = work.ids[place];
  return true;
}

/// Scores the next 32 places.
template <class Formats>
ROWPOOL_DEVICE void score_run(scoring_context& context, const ops::detail::scoring& work) {
  using namespace ops::detail;
  const device_feature& feature = context.feature;
  std::int64_t id = 0;
  const bool is_listed = candidate_of(context, work, id);
  const std::int64_t row =
      is_listed ? checked_row<Formats>(context.tile, feature, id, bounds_policy::fatal) : pruned;
  __syncwarp();
  if (context.tile.has_fault != 0) {
    record_warp_fault(work.first_fault,
                      is_listed ? index_fault(feature.table, feature.rules(), id, work.feature,
                                              context.query, context.places.first + warp_lane())
                                : fault_record{});
  }
  const float score = score_rows<Formats>(context, work, row);
  if (work.scores != nullptr) {
    if (const std::int64_t place = context.places.first + warp_lane(); place < context.places.end) {
      work.scores[place] = score;
    }
    return;
  }
  list_state state = context.list;
  ranked entry{0, score, ranked::order_of(score)};
  // The id is found again, rather than held in registers meanwhile.
  const bool passes = context.tile.rows[warp_lane()].codes != nullptr &&
                      entry.order >= state.bar.order && candidate_of(context, work, entry.id) &&
                      entry < state.bar && !work.excluded.has(context.query, entry.id);
  work.best.add<warp_team>(context.query * work.slices + context.item / work.queries.shape[0],
                           state, passes, entry);
  set_for_warp(context.list, state);
}

/// Neighbouring warps take the same slice for different queries, and so find its rows in the cache.
template <class Formats>
__global__ void ROWPOOL_HALF_OCCUPANCY score_slices(const ops::detail::scoring work,
                                                    const device_feature* features) {
  if (has_fatal_fault(work.first_fault)) {
    return;
  }
  auto& context = warp_shared<scoring_context>();
  copy_feature(context.feature, features + work.feature);
  const std::int64_t queries = work.queries.shape[0];
#pragma unroll 1
  for (std::int64_t item = grid_warp(); item < queries * work.slices;
       item = context.item + grid_warps()) {
    __syncwarp();
    if (warp_lane() == 0) {
      context.item = item;
      context.query = item % queries;
      context.places = work.slice_of(context.feature.table, item % queries, item / queries);
      context.list = ops::detail::list_state::empty();
      context.tile.has_fault = 0;
    }
    __syncwarp();
#pragma unroll 1
    while (context.places.first < context.places.end) {
      score_run<Formats>(context, work);
      set_for_warp(context.places.first, context.places.first + warp_lanes);
    }
    if (work.scores == nullptr) {
      const std::int64_t list = context.query * work.slices + context.item / queries;
      ops::detail::list_state state = context.list;
      work.best.trim<warp_team>(list, state);
      if (warp_lane() == 0) {
        work.best.states[list] = state;
      }
    }
  }
}

}  // namespace rowpool::detail::gpu
