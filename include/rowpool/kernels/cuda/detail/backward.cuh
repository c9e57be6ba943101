#pragma once

// The kernels of a backward step, which read a grouping. Each grid has one axis, and its warps
// stride over the items. In launch order:
//
// 1. `scan_gradient` looks for a value so large that a sum could overflow, and only if there is one
//    does `check_rows` check each row's sum.
// 2. `begin_backward`, one thread, decides whether the step proceeds.
// 3. `walk_bags`, a warp for each bag, marks the winners of a max and differentiates the weights.
// 4. `sum_long_rows`, a warp for each chunk, sums rows that occur more than `chunk_rows` times.
// 5. `update_rows` or `accumulate_rows`, a warp for each distinct row, sums the row's gradient and
//    applies it. Only `update_rows` is compiled for each optimizer.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/warp_team.cuh>
#include <rowpool/train/detail/gradient_checks.hpp>

namespace rowpool::detail::gpu {

template <class T>
ROWPOOL_DEVICE const T* pointer_of_lane(const T* own, int lane) {
  return reinterpret_cast<const T*>(
      __shfl_sync(all_lanes, reinterpret_cast<unsigned long long>(own), lane));
}

/// Sums the sorted occurrences from `begin` to `end`, in order. Each lane finds one of them.
ROWPOOL_DEVICE void sum_occurrences(const train::backward_call& call, int begin, int end,
                                    std::int64_t width, float* out) {
  constexpr int each = 4;
  const train::grouped& all = call.all;
  const int lane = warp_team::lane();
#pragma unroll 1
  for (std::int64_t first = lane; first - lane < width; first += each * warp_lanes) {
    float sums[each] = {};
#pragma unroll 1
    for (int done = begin; done < end; done += warp_lanes) {
      const train::contribution own =
          done + lane < end ? train::contribution::at(all, all.sorted_positions[done + lane])
                            : train::contribution{};
#pragma unroll 2
      for (int i = 0; i < min(warp_lanes, end - done); ++i) {
        const train::contribution term{
            pointer_of_lane(own.gradient, i),
            all.winners != nullptr ? pointer_of_lane(own.winners, i) : nullptr,
            __shfl_sync(all_lanes, own.coefficient, i)};
#pragma unroll
        for (int k = 0; k < each; ++k) {
          if (const std::int64_t column = first + k * warp_lanes; column < width) {
            const float value = train::float_at(term.gradient, all.gradient_format, column);
            sums[k] = fmaf(term.coefficient, term.masked(value, column, call.limit), sums[k]);
          }
        }
      }
    }
#pragma unroll
    for (int k = 0; k < each; ++k) {
      if (first + k * warp_lanes < width) {
        out[first + k * warp_lanes] = sums[k];
      }
    }
  }
}

ROWPOOL_DEVICE void sum_row(const train::backward_call& call, std::int64_t number,
                            const train::table_entry& table, std::int64_t stored, float* out) {
  const train::grouped& all = call.all;
  const std::int64_t width = table.weights.width;
  if (all.kind == train::gradient_kind::dense) {
    const float* dense =
        reinterpret_cast<const float*>(all.gradient) + table.first_value + stored * width;
    warp_team::for_each(width, [&](std::int64_t c) {
      out[c] = train::contribution{}.masked(dense[c], c, call.limit);
    });
    return;
  }
  const int start = all.starts[number];
  const int end = all.starts[number + 1];
  if (end - start <= chunk_rows) {
    sum_occurrences(call, start, end, width, out);
    return;
  }
  warp_team::for_each(width, [&](std::int64_t c) {
    float total = 0;
#pragma unroll 8
    for (int chunk = start; chunk < end; chunk += chunk_rows) {
      total += all.chunk_sum(start, chunk)[c];
    }
    out[c] = total;
  });
}

/// Calls `finish(number, table, stored row, gradients, room for as many weights)` for this warp's
/// rows.
template <class Finish>
ROWPOOL_DEVICE void walk_rows(const train::backward_call& call, const Finish& finish) {
  const train::grouped& all = call.all;
  const std::int64_t rows = all.progress->proceeds ? all.progress->rows : 0;
#pragma unroll 1
  for (std::int64_t number = grid_warp(); number < rows; number += grid_warps()) {
    const train::key row = all.row_key(number);
    const train::table_entry& table = all.table_of(row);
    const auto stored = static_cast<std::int64_t>(row - table.first_key);
    const bool wide = table.weights.width > train::narrow_width;
    float* gradients = wide ? all.wide_rows + 2 * all.widest * grid_warp()
                            : warp_shared<pack<float, 2 * train::narrow_width>>().at;
    sum_row(call, number, table, stored, gradients);
    finish(number, table, stored, gradients, gradients + (wide ? all.widest : train::narrow_width));
  }
}

/// A warp for each item of the quick scan.
template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY scan_gradient(const train::grouped all) {
  const train::gradient_scan scan(all);
  const std::int64_t items = all.progress->refused ? 0 : train::gradient_scan::items(all);
  for (std::int64_t item = grid_warp(); item < items; item += grid_warps()) {
    if (scan.is_suspect(warp_team(), item)) {
      all.progress->suspect = true;
    }
  }
}

/// A warp for each distinct row, if the scan met a large value.
template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY check_rows(const train::backward_call call) {
  train::progress& state = *call.all.progress;
  const std::int64_t rows = state.suspect ? state.rows : 0;
  for (std::int64_t number = grid_warp(); number < rows; number += grid_warps()) {
    if (const std::uint64_t bad = train::first_bad_entry(warp_team(), call, number);
        bad != train::no_entry) {
      atomicMin(reinterpret_cast<unsigned long long*>(&state.first_bad_entry),
                static_cast<unsigned long long>(bad));
    }
  }
}

/// One thread.
template <int = 0>
__global__ void begin_backward(const train::backward_call call, fault_record* record) {
  if (const fault_record found = call.begin(); found.kind != fault_kind::none) {
    *record = found;
  }
}

/// The winners of a max, and then if asked the gradient of the weights.
template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY walk_bags(const train::backward_call call) {
  const train::grouped& all = call.all;
  for (std::int64_t number = grid_warp(); number < all.bag_count && all.progress->proceeds;
       number += grid_warps()) {
    const train::bag_entry bag = all.bags[number];
    train::mark_winners(warp_team(), all, bag);
    __syncwarp();
    if (call.what == train::backward_call::kind::weight_gradient) {
      train::differentiate_weights(warp_team(), all, bag, call.limit, call.values);
    }
  }
}

template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY sum_long_rows(const train::backward_call call) {
  const train::grouped& all = call.all;
  if (!all.progress->proceeds || all.progress->rows == 0) {
    return;
  }
  for (std::int64_t place = grid_warp();
       place < train::chunk::places(all.starts[all.progress->rows]); place += grid_warps()) {
    if (const auto own = train::chunk::at(all, place); own.begin < own.end) {
      const std::int64_t width = all.table_of(all.sorted_keys[own.begin]).weights.width;
      sum_occurrences(call, own.begin, own.end, width, all.chunk_sum(own.row_start, own.begin));
    }
  }
}

template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY accumulate_rows(const train::backward_call call) {
  walk_rows(call, [&](std::int64_t number, const train::table_entry& table, std::int64_t stored,
                      const float* gradients, float* /*room*/) ROWPOOL_INLINED {
    call.add_row(warp_team(), number, table, stored, gradients);
  });
}

template <class Optimizer>
__global__ void ROWPOOL_HALF_OCCUPANCY update_rows(const train::backward_call call,
                                                   const Optimizer optimizer) {
  const training_step now = call.all.progress->now;
  const auto rule = optimizer.rule(now);
  walk_rows(call, [&](std::int64_t /*number*/, const train::table_entry& table, std::int64_t stored,
                      const float* gradients, float* weights) ROWPOOL_INLINED {
    const row_format format = table.weights.layout.format;
    auto* row = const_cast<std::byte*>(table.weights.row(stored));
    warp_team::for_each(table.weights.width,
                        [&](std::int64_t c) { weights[c] = train::float_at(row, format, c); });
    train::update_row<Optimizer>(warp_team(), rule, table, stored, weights, gradients,
                                 call.rounding, now.count);
    warp_team::for_each(table.weights.width, [&](std::int64_t c) {
      if (format == row_format::fp32) {
        reinterpret_cast<float*>(row)[c] = weights[c];
      } else {
        reinterpret_cast<std::uint16_t*>(row)[c] =
            format == row_format::fp16 ? float16(weights[c]).bits : bfloat16(weights[c]).bits;
      }
    });
  });
}

}  // namespace rowpool::detail::gpu
