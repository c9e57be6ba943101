#pragma once

// The lean sequence lookup, for rows that all take one reader, into aligned floats or into their
// own format. lean_rows.cuh has its grid. Each group loads a batch of rows, and stores each from
// registers.

#include <cstddef>
#include <cstdint>

#include "lean_rows.cuh"
#include "sequence.cuh"

namespace rowpool::detail::gpu {

/// Writes the next `count` rows, which fit in a tile.
template <class Reader>
ROWPOOL_DEVICE void move_rows(const device_output& out, warp_context& context, int count) {
  using rows = lean_rows<Reader, false>;
  const rows reader(context, in_tile<typename rows::tile>(context));
  const auto [first, end] = reader.share_of(count);
  reader.resolve(lookup_kind::sequence, context.item, first, end);
  auto* tile = reader.listed();

  const row_format format = out.layout.format;
  const bool copies = !Reader::is_scaled && format == Reader::format;
  std::byte* to = reader.place_in(
      first_row_of(out, context) + first * out.stride,
      copies ? Reader::bytes : Reader::values * (format == row_format::fp32 ? 4 : 2));
  const auto codec = reader.decoder();
  reader.write_each(tile, end - first, to, out.stride, codec,
                    [&](const auto& opened, std::byte* place) ROWPOOL_INLINED {
                      if (copies) {
                        reader.store(opened.words, place);
                      } else {
                        reader.store_as(format, decode<Reader>(opened, codec), place);
                      }
                    });
}

template <class Reader>
__global__ void ROWPOOL_HALF_OCCUPANCY look_up_lean(const device_lookup call) {
  using rows = lean_rows<Reader, false>;
  auto& context = warp_shared<warp_context>();
  if (!begin_sequence(call, context) || !rows::has_panel(context.feature)) {
    return;
  }
  for_each_run(context, rows::each * warp_lanes, [&](int count) ROWPOOL_INLINED {
    move_rows<Reader>(call.out, context, count);
    // The first panel's warp reports.
    const int suspect = panel_number() == 0 && context.tile.has_fault != 0 ? count : 0;
#pragma unroll 1
    for (int done = 0; done < suspect; done += warp_lanes) {
      report_sequence_faults<true>(call.faults, context, context.item + done, suspect - done,
                                   false);
    }
    return count;
  });
}

}  // namespace rowpool::detail::gpu
