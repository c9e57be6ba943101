#pragma once

// A kernel for each shape in <rowpool/backend/detail/pass_shapes.hpp>, for the passes that have a
// launch to themselves. joined_passes.cuh has the others.

#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/kernels/cuda/detail/warp_team.cuh>

namespace rowpool::detail::gpu {

/// Whether an earlier pass found a fault. One thread looks, since the record may be in host memory.
ROWPOOL_DEVICE bool has_failed(const fault_record* record) {
  return __syncthreads_or(record != nullptr && threadIdx.x == 0 &&
                          record->kind != fault_kind::none) != 0;
}

/// Calls `visit(i)` for each i below `items`, on `Lanes` threads. A block that is `alone` takes
/// them all. `items` is a reference, so that in shared memory it takes no registers.
template <int Lanes = 1, class Visit>
ROWPOOL_DEVICE void stride_over(const std::int64_t& items, const Visit& visit, bool alone = false) {
  for (std::int64_t i = ((alone ? 0 : blockIdx.x) * blockDim.x + threadIdx.x) / Lanes; i < items;
       i += (prevent_hoisting(alone) ? 1 : gridDim.x) * blockDim.x / Lanes) {
    visit(i);
  }
}

template <int = 0>
__global__ void clear_words(std::uint64_t* words, const std::int64_t count) {
  stride_over(count, [&](std::int64_t i) { words[i] = 0; });
}

template <class Pass>
__global__ void run_items(const Pass pass, fault_record* record) {
  if (!has_failed(record)) {
    stride_over(pass.items, [&](std::int64_t i) { pass(i); });
  }
}

template <class Pass>
__global__ void ROWPOOL_HALF_OCCUPANCY run_teams(const Pass pass, fault_record* record) {
  if (!has_failed(record)) {
    stride_over<warp_lanes>(pass.items, [&](std::int64_t i) { pass(warp_team(), i); });
  }
}

inline constexpr int pieces_a_lane = 8;

/// A warp finds the segments at both ends of its share, so that each piece searches only between
/// them.
template <class Pass>
__global__ void run_segments(const Pass pass, fault_record* record) {
  if (has_failed(record)) {
    return;
  }
  const std::int64_t units = pass.start(pass.segments);
  const std::int64_t share = pass.grain * warp_lanes * pieces_a_lane;
  stride_over<warp_lanes>(ceil_div(units, share), [&](std::int64_t number) {
    const std::int64_t first = number * share;
    const std::int64_t end = clamp(first + share, 0, units);
    const std::int64_t found = last_at_most(pass.segments, warp_team::lane() == 0 ? first : end - 1,
                                            [&](std::int64_t i) { return pass.start(i); });
    const std::int64_t low = __shfl_sync(all_lanes, found, 0);
    const std::int64_t parts = __shfl_sync(all_lanes, found, 1) - low + 1;
#pragma unroll 1
    for (std::int64_t unit = first + warp_team::lane() * pass.grain; unit < end;
         unit += warp_lanes * pass.grain) {
      for_parts(
          parts, [&](std::int64_t i) { return pass.start(low + i); }, unit, pass.grain,
          [&](std::int64_t part, std::int64_t within, std::int64_t count) {
            pass.piece(low + part, within, count);
          });
    }
  });
}

/// Each row has 2^`shift` threads.
template <class Pass>
__global__ void run_rows(const Pass pass, fault_record* record, int shift) {
  if (!has_failed(record)) {
    stride_over(pass.segments << shift, [&](std::int64_t i) {
      const std::int64_t row = i >> shift;
      if (const std::int64_t first = (i - (row << shift)) * pass.grain; first < pass.width) {
        pass.piece(row, first, pass.grain);
      }
    });
  }
}

}  // namespace rowpool::detail::gpu
