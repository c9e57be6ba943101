#pragma once

// Reduces bags into a warp's staged columns.
//
// - `reduce_chunk`: each group takes up to `chunk_rows` indices of its own. It alternates between
//   resolving a tile of them (resolve.cuh) and adding those rows (fold.cuh).
// - `reduce_bag`: the whole warp takes a bag of any length. Its groups reduce consecutive chunks,
//   whose sums are then added in order.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/fold.cuh>
#include <rowpool/kernels/cuda/detail/resolve.cuh>

namespace rowpool::detail::gpu {

/// What stays the same for all of a feature's bags.
struct bag_reader {
  warp_tile& tile;
  const device_feature& feature;
  const bag_source& source;
  const bounds_policy& policy;

  [[nodiscard]] ROWPOOL_DEVICE bool is_max() const { return feature.pooling == pooling::max; }
  [[nodiscard]] ROWPOOL_DEVICE bool by_weight() const {
    return feature.normalized && source.weights != nullptr;
  }

  [[nodiscard]] ROWPOOL_DEVICE bool divides_by_length() const {
    return !feature.may_skip && !by_weight();
  }

  /// Each group stages the tile's panel of the sum or maximum of its own `count` indices, at most a
  /// chunk, from `begin` on. Returns whether they held any row. A group that is less than a warp
  /// must have a lane for each load. `bag_begin()` is where their bag starts.
  template <class Formats, loop_size Size = loop_size::plain, class Begin>
  ROWPOOL_DEVICE bool reduce_chunk(std::int64_t begin, int count, const Begin& bag_begin) const {
    tile_step step{0, true, false};
    float biases = 0;
    bool has_rows = false;
#pragma unroll 1
    do {
      const column_panel panel = tile.panel;
      const lane_group group(panel.lanes);
      const int capacity = group.size * lane_rows;
      step.rows = resolve_tile<Formats>(tile, group, feature, source, begin, min(count, capacity),
                                        policy, panel.first_byte, bag_begin);
      has_rows |= step.rows > 0;
      begin += capacity;
      count -= capacity;
      step.last = __all_sync(all_lanes, count <= 0);
      Formats::with_reader(feature.reader, [&](auto reader) ROWPOOL_INLINED {
        if (!Formats::is_lean && is_max()) {
          fold_tile<decltype(reader), true, Size>(tile, group, feature, panel.bytes, step, biases);
        } else {
          fold_tile<decltype(reader), false, Size>(tile, group, feature, panel.bytes, step, biases);
        }
      });
      step.first = false;
      __syncwarp();
    } while (!step.last);
    return has_rows;
  }

  /// What a chunk adds to the divisor of a mean. Every group adds in the order of the smallest.
  [[nodiscard]] ROWPOOL_DEVICE double chunk_divisor(std::int64_t begin, int count) const {
    if (divides_by_length()) {
      return count;
    }
    double divisor = 0;
#pragma unroll 1
    for (int i = warp_lane() % min_group_lanes; i < count; i += min_group_lanes) {
      const float share = by_weight() ? source.weights[begin + i] : 1;
      divisor += !feature.may_skip ||
                         counts_in_mean(feature.table, feature.rules(), source.indices[begin + i])
                     ? share
                     : 0;
    }
#pragma unroll
    for (int distance = 1; distance < min_group_lanes; distance *= 2) {
      divisor += __shfl_xor_sync(all_lanes, divisor, distance);
    }
    return divisor;
  }

  /// Turns a staged sum into a mean, and the maximum of no rows into zeros.
  template <class Divisor>
  ROWPOOL_DEVICE void finish(const lane_group& group, int columns, bool has_rows,
                             const Divisor& divisor) const {
    if (feature.pooling == pooling::sum) {
      return;
    }
    const float factor = is_max() ? 1 : mean_factor(divisor());
    const bool clears = is_max() && !has_rows;
#pragma unroll 1
    for (int column = 4 * group.lane; column < columns; column += 4 * group.size) {
      auto& staged = pack_at<4>(tile.staged_by(group) + column);
      auto values = staged;
#pragma unroll
      for (float& value : values.at) {
        value = clears ? 0 : value * factor;
      }
      staged = values;
    }
    __syncwarp();
  }
};

/// The chunks of a long bag are combined in order, with four columns in each lane.
struct running_total {
  static constexpr int columns = 4 * warp_lanes;

  pack<float, 4> values;

  ROWPOOL_DEVICE explicit running_total(bool max)
      : values{{identity_of(max), identity_of(max), identity_of(max), identity_of(max)}} {}

  ROWPOOL_DEVICE void add(const pack<float, 4>& chunk, bool is_max) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      values.at[i] =
          is_max ? max_keeping_nan(values.at[i], chunk.at[i]) : values.at[i] + chunk.at[i];
    }
  }

  ROWPOOL_DEVICE void stage(warp_tile& tile) const {
    pack_at<4>(tile.staged + 4 * warp_lane()) = values;
    __syncwarp();
  }
};

/// The indices in the next chunk of a bag that has `left`.
ROWPOOL_DEVICE int chunk_size(std::int64_t left) {
  return static_cast<int>(clamp(left, 0, chunk_rows));
}

/// The most columns that `reduce_bag` takes at once.
ROWPOOL_DEVICE int columns_at_once(std::int64_t size) {
  return size > chunk_rows ? int{running_total::columns} : int{panel_columns};
}

/// The whole warp stages some columns of the result of the tile's `whole_bag`, from the first
/// staged float on.
template <class Formats, loop_size Size>
ROWPOOL_DEVICE void reduce_bag(const bag_reader& reader, int first_column, const int& columns) {
  warp_tile& tile = reader.tile;
  const whole_bag& bag = tile.bag;
  const int lanes =
      min(reader.feature.lanes, columns_at_once(bag.size) >> log2_of(reader.feature.values));
  set_for_warp(tile.panel, panel_of(reader.feature, lanes, first_column, columns));
  running_total total(reader.is_max());
  bool has_rows = false;
  std::int64_t done = 0;
#pragma unroll 1
  do {
    const std::int64_t own = done + lane_group(tile.panel.lanes).number() * chunk_rows;
    has_rows |= reader.reduce_chunk<Formats, Size>(bag.begin + own, chunk_size(bag.size - own),
                                                   [&] { return bag.begin; });
    const int column = 4 * warp_lane();
#pragma unroll 1
    for (int lane = 0; lane < warp_lanes && done < bag.size;
         lane += tile.panel.lanes, done += chunk_rows) {
      if (bag.size > chunk_rows && column < columns) {
        total.add(pack_at<4>(tile.staged + lane * lane_values + column), reader.is_max());
      }
    }
    __syncwarp();
  } while (done < bag.size);
  if (bag.size > chunk_rows) {
    total.stage(reader.tile);
  }
  reader.finish(lane_group(), columns, __any_sync(all_lanes, has_rows), [&] {
    if (Formats::is_lean) {
      return static_cast<double>(bag.size);
    }
    double divisor = 0;
#pragma unroll 1
    for (done = 0; done < bag.size; done += chunk_rows) {
      divisor += reader.chunk_divisor(bag.begin + done, chunk_size(bag.size - done));
    }
    return divisor;
  });
}

/// The whole warp pools the tile's `whole_bag`. Lane `column % 32` calls `consume(column, value)`.
template <class Formats, loop_size Size, class Consume>
ROWPOOL_DEVICE void consume_bag(const bag_reader& reader, Consume&& consume) {
#pragma unroll 1
  for (int first = 0; first < reader.feature.width;) {
    const int columns = min(columns_at_once(reader.tile.bag.size), reader.feature.width - first);
    reduce_bag<Formats, Size>(reader, first, columns);
#pragma unroll 1
    for (int column = warp_lane(); column < columns; column += warp_lanes) {
      consume(first + column, reader.tile.staged[column]);
    }
    __syncwarp();
    first += columns;
  }
}

}  // namespace rowpool::detail::gpu
