#pragma once

// A kernel for each shape in <rowpool/backend/detail/pass_shapes.hpp>.

#include <cstdint>
#include <type_traits>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/kernels/cuda/detail/warp_team.cuh>

namespace rowpool::detail::gpu {

/// Whether an earlier pass found a fault. One thread looks, since the record may be in host memory.
ROWPOOL_DEVICE bool has_failed(const fault_record* record) {
  return __syncthreads_or(record != nullptr && threadIdx.x == 0 &&
                          record->kind != fault_kind::none) != 0;
}

/// Calls `visit(i)` for each i below `items`, on `lanes` threads.
template <int Lanes = 1, class Visit>
ROWPOOL_DEVICE void stride_over(std::int64_t items, const Visit& visit) {
  const std::int64_t step = std::int64_t{gridDim.x} * blockDim.x / Lanes;
  for (std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / Lanes; i < items;
       i += step) {
    visit(i);
  }
}

/// Until `explain_fault` runs, the record's `bag` stands for the first bad item, whoever finds it
/// first.
template <class Item>
ROWPOOL_DEVICE void run_item(fault_record* record, std::int64_t i, const Item& item) {
  if constexpr (std::is_void_v<decltype(item())>) {
    item();
  } else if (item()) {
    atomicMax(reinterpret_cast<unsigned long long*>(&record->bag),
              static_cast<unsigned long long>(int64_max - i));
  }
}

template <class Pass>
__global__ void explain_fault(const Pass pass, fault_record* record) {
  if (record->kind == fault_kind::none && record->bag != 0) {
    *record = pass.fault(int64_max - record->bag);
  }
}

template <class Pass>
__global__ void run_items(const Pass pass, fault_record* record) {
  if (!has_failed(record)) {
    stride_over(pass.items, [&](std::int64_t i) { run_item(record, i, [&] { return pass(i); }); });
  }
}

template <class Pass>
__global__ void run_teams(const Pass pass, fault_record* record) {
  if (!has_failed(record)) {
    stride_over<warp_lanes>(pass.items, [&](std::int64_t i) {
      run_item(record, i, [&] { return pass(warp_team(), i); });
    });
  }
}

/// After a fault the terms are zeros, since the scan that follows cannot be skipped.
template <class Pass>
__global__ void list_terms(const Pass pass, fault_record* record) {
  const bool failed = has_failed(record);
  stride_over(pass.items + 1,
              [&](std::int64_t i) { pass.sums[i] = i < pass.items && !failed ? pass.term(i) : 0; });
}

template <class Pass>
__global__ void emit_sums(const Pass pass, fault_record* record) {
  if (!has_failed(record)) {
    stride_over(pass.items, [&](std::int64_t i) {
      run_item(record, i, [&] { return pass.emit(i, pass.sums[i]); });
    });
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

template <class Pass>
__global__ void run_rows(const Pass pass, fault_record* record) {
  if (!has_failed(record)) {
    stride_over(pass.segments * (pass.width / pass.grain), [&](std::int64_t i) {
      for_equal_parts(pass.width, i * pass.grain, pass.grain,
                      [&](std::int64_t row, std::int64_t within, std::int64_t count) {
                        pass.piece(row, within, count);
                      });
    });
  }
}

}  // namespace rowpool::detail::gpu
