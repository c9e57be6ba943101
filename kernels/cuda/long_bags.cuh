#pragma once

// Splits long bags over the whole device. A pooling kernel queues each such bag as pieces, of a
// chunk for each group of a warp, and `pool_long_bags` is launched after it.
//
// Grid: one axis; the warps stride over the queue, a piece each.
// 1. A warp reduces its piece, and leaves each chunk's sum in the workspace.
// 2. It counts the piece as finished, with an atomic add on the bag's first piece.
// 3. The warp that finishes a bag's last piece combines the chunks in order and writes the result.
//
// The bits are those of `reduce_bag`, whichever warp comes last.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/reduce.cuh>

#include "faults.cuh"
#include "row_writer.cuh"
#include "runs.cuh"

namespace rowpool::detail::gpu {

ROWPOOL_DEVICE std::int64_t pieces_of(const device_feature& feature, std::int64_t size) {
  const int shift = log2_of(feature.groups);
  return ((size - 1) / chunk_rows >> shift) + 1;
}

/// The whole warp queues one bag. Returns false if that would not help, or if there is no room. A
/// piece does not know its positions in the bag.
ROWPOOL_DEVICE bool queue_bag(const long_bag_queue& queue, const warp_context& context,
                              std::int64_t bag, const bag_range& range, std::byte* out) {
  const std::int64_t count = pieces_of(context.feature, range.size());
  if (count < 2 || count > queue.capacity || context.feature.positions > 0) {
    return false;
  }
  unsigned long long claimed = 0;
  if (warp_lane() == 0) {
    claimed = atomicAdd(queue.claimed, static_cast<unsigned long long>(count));
  }
  const auto first = static_cast<std::int64_t>(__shfl_sync(all_lanes, claimed, 0));
  const bool fits = first + count <= queue.capacity;
#pragma unroll 1
  for (std::int64_t piece = first + warp_lane(); piece < min(first + count, queue.capacity);
       piece += warp_lanes) {
    queue.pieces[piece].first_piece = fits ? first : -1;
  }
  if (fits && warp_lane() == 0) {
    queue.pieces[first] = {first, bag, range.begin, range.size(), out, context.number};
  }
  return fits;
}

/// Stages some columns of a bag whose pieces are all done. Other blocks wrote them, so the loads go
/// past this multiprocessor's cache.
ROWPOOL_DEVICE void combine_chunks(const long_bag_queue& queue, const bag_reader& bag,
                                   const bag_piece& head, int first_column, int columns) {
  const int shift = log2_of(bag.feature.groups);
  const int last_in_piece = (1 << shift) - 1;
  const std::int64_t chunks = ceil_div(head.size, chunk_rows);
  const std::int64_t chunk_floats = round_up(bag.feature.width, 4);
  const float* sums =
      queue.sums + head.first_piece * queue.piece_floats + first_column + 4 * warp_lane();
  constexpr int in_flight = 4;  // Twice as many spill.
  running_total total(bag.is_max());
#pragma unroll 1
  for (std::int64_t first = 0; first < chunks && 4 * warp_lane() < columns; first += in_flight) {
    float4 loaded[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const std::int64_t chunk = min(first + i, chunks - 1);
      loaded[i] = __ldcg(reinterpret_cast<const float4*>(
          sums + (chunk >> shift) * queue.piece_floats + (chunk & last_in_piece) * chunk_floats));
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (first + i < chunks) {
        total.add({{loaded[i].x, loaded[i].y, loaded[i].z, loaded[i].w}}, bag.is_max());
      }
    }
  }
  total.stage(bag.tile);
  bag.finish(lane_group(), columns, __ldcg(&head.has_rows) != 0, [&] {
    double divisor = bag.divides_by_length() ? static_cast<double>(head.size) : 0;
#pragma unroll 8
    for (std::int64_t chunk = 0; chunk < chunks && !bag.divides_by_length(); ++chunk) {
      divisor += __ldcg(&(&head)[chunk >> shift].divisors[chunk & last_in_piece]);
    }
    return divisor;
  });
}

/// Leaves the sums and divisors of one piece, the tile's `whole_bag`, in the queue.
template <class Formats>
ROWPOOL_DEVICE bool reduce_piece(const long_bag_queue& queue, const bag_reader& reader,
                                 const std::int64_t& piece) {
  const device_feature& feature = reader.feature;
  const whole_bag& own = reader.tile.bag;
  const auto before = [&] { return lane_group(feature.lanes).number() * chunk_rows; };
  if (feature.pooling == pooling::mean) {
    const double divisor =
        reader.chunk_divisor(own.begin + before(), chunk_size(own.size - before()));
    const lane_group group(feature.lanes);
    if (group.lane == 0) {
      queue.pieces[piece].divisors[group.number()] = divisor;
    }
  }
  bool has_rows = false;
#pragma unroll 1
  for (int first = 0; first < feature.width;) {
    const int columns = min(panel_columns, feature.width - first);
    set_for_warp(reader.tile.panel, panel_of(feature, feature.lanes, first, columns));
    has_rows = reader.reduce_chunk<Formats>(own.begin + before(), chunk_size(own.size - before()),
                                            [&] { return own.begin; });
    const lane_group group(feature.lanes);
    float* sums = queue.sums + piece * queue.piece_floats +
                  group.number() * round_up(feature.width, 4) + first;
#pragma unroll 1
    for (int column = 4 * group.lane; column < columns; column += 4 * group.size) {
      pack_at<4>(sums + column) = pack_at<4>(reader.tile.staged_by(group) + column);
    }
    __syncwarp();
    first += columns;
  }
  return __any_sync(all_lanes, has_rows);
}

/// Counts a piece as done, and returns whether it was the bag's last.
ROWPOOL_DEVICE bool finish_piece(bag_piece& head, std::int64_t pieces, bool has_rows) {
  if (has_rows && warp_lane() == 0) {
    atomicOr(&head.has_rows, 1U);
  }
  __threadfence();
  __syncwarp();
  const bool last =
      warp_lane() == 0 && static_cast<std::int64_t>(atomicAdd(&head.finished, 1ULL)) == pieces - 1;
  const bool warp_is_last = __any_sync(all_lanes, last);
  __threadfence();
  __syncwarp();
  return warp_is_last;
}

/// Works on the piece that the context has as its item.
template <class Formats>
ROWPOOL_DEVICE void pool_piece(const device_lookup& call, warp_context& context) {
  const long_bag_queue& queue = call.queue;
  const auto head = [&]() -> bag_piece& {
    return queue.pieces[queue.pieces[context.item].first_piece];
  };
  context.open(call, lookup_kind::pooled, head().feature);
  const std::int64_t rows = chunk_rows * context.feature.groups;
  const std::int64_t before = (context.item - head().first_piece) * rows;
  set_for_warp(context.tile.bag, {head().begin + before, min(rows, head().size - before)});

  const bag_reader reader = context.reader();
  const bool has_rows = reduce_piece<Formats>(queue, reader, context.item);
  bag_piece& bag = head();
  if (context.tile.has_fault != 0) {
    const whole_bag own = context.tile.bag;
    report_bad_indices(call.faults, context.feature, reader.source.indices, bag.feature, bag.bag,
                       own.begin, own.begin + own.size);
  }
  if (!finish_piece(bag, pieces_of(context.feature, bag.size), has_rows)) {
    return;
  }
  const write_outcome outcome = write_in_panels<pooled_formats>(
      context.tile, call.out.layout, context.feature.width, running_total::columns,
      [&](const row_layout& layout) {
        return row_target::at(bag.out, layout, context.feature.width);
      },
      [&](int first, int columns)
          ROWPOOL_INLINED { combine_chunks(queue, reader, bag, first, columns); });
  if (outcome != write_outcome::written) {
    record_warp_fault(call.faults.first,
                      {fault_kind::not_representable, bag.feature, bag.bag, bag.begin});
  }
}

template <class Formats>
__global__ void ROWPOOL_HALF_OCCUPANCY pool_long_bags(const device_lookup call) {
  const long_bag_queue& queue = call.queue;
  auto& context = warp_shared<warp_context>();
#pragma unroll 1
  for (std::int64_t piece = grid_warp();
       piece < min(static_cast<std::int64_t>(*queue.claimed), queue.capacity);
       piece = context.item + grid_warps()) {
    set_for_warp(context.item, piece);
    if (queue.pieces[piece].first_piece >= 0) {
      pool_piece<Formats>(call, context);
    }
  }
}

}  // namespace rowpool::detail::gpu
