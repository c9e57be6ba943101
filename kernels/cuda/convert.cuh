#pragma once

// A change of row format, as a sequence lookup of every row in turn.
//
// Grid: one axis. Each warp takes a run of up to 32 rows, and copies them if the encoding stays the
// same, or else decodes and encodes them (gather.cuh). It stops at the first row that is refused.
//
// A conversion that must change nothing when it fails launches the kernel twice: with `check_only`,
// and then with `skip_after_fault`.

#include <cstdint>

#include "faults.cuh"
#include "gather.cuh"

namespace rowpool::detail::gpu {

template <class Formats>
__global__ void ROWPOOL_HALF_OCCUPANCY convert_rows(const device_conversion call) {
  if (has_fatal_fault(call.skip_after_fault ? call.first_fault : nullptr)) {
    return;
  }
  const mutable_table_view& to = call.to;
#pragma unroll 1
  for (std::int64_t first = grid_warp() * call.run; first < to.rows;
       first += grid_warps() * call.run) {
    const auto count = static_cast<int>(min(std::int64_t{call.run}, to.rows - first));
    const std::int64_t row = warp_lane() < count ? first + warp_lane() : pruned;
    const auto target = [&](int number, const row_layout& /*layout*/) {
      return row_target{to.codes(first + number), to.scale(first + number),
                        to.bias(first + number)};
    };
    const row_gatherer<Formats, decltype(target)> gatherer(warp_shared<warp_tile>(), call.from,
                                                           to.layout, count, target);
    if (same_encoding(call.from.table.layout, to.layout)) {
      gatherer.copy(row, to.row_stride);
      continue;
    }
    const write_outcome outcome = gatherer.convert(row, call.check_only, call.clipping);
    const bool finite = outcome != write_outcome::not_finite;
    if (record_warp_fault(call.first_fault,
                          outcome == write_outcome::written
                              ? fault_record{}
                              : refused_row(first + warp_lane(), finite, to.layout))) {
      return;
    }
  }
}

}  // namespace rowpool::detail::gpu
