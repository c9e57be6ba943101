#pragma once

// The sequence lookup, in two kernels.
//
// - `check_sequence` looks for bags that cannot be written. Features are on the grid's second axis,
//   and each thread checks a bag.
// - `look_up_sequence` is the general kernel, which writes the rows unless the check found a fault.
//   Each warp takes its output rows (runs.cuh) in runs of up to 32, of which
//   each lane resolves one. The warp copies the rows if the output has the table's layout, and
//   otherwise converts them (gather.cuh).

#include <cstddef>
#include <cstdint>

#include <rowpool/kernels/cuda/detail/resolve.cuh>

#include "faults.cuh"
#include "gather.cuh"
#include "runs.cuh"

namespace rowpool::detail::gpu {

/// Records the first bag that a sequence lookup cannot write.
template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY check_sequence(const device_lookup call) {
  for (int feature = blockIdx.y; feature < call.request.features; feature += gridDim.y) {
    const feature_share share = call.request.share(lookup_kind::sequence, feature);
    for (std::int64_t first = grid_warp() * warp_lanes; first < share.source.bags;
         first += grid_warps() * warp_lanes) {
      const std::int64_t bag = first + warp_lane();
      const fault_record found =
          bag < share.source.bags
              ? share.source.sequence_fault(feature, bag, share.bag(bag), share.base, call.out.rows)
              : fault_record{};
      if (record_warp_fault(call.faults.first, found)) {
        return;
      }
    }
  }
}

/// Fills `count` output rows with zeros past `width`, for a feature narrower than the output.
ROWPOOL_DEVICE void zero_past_width(const device_output& out, std::byte* first_row, int count,
                                    int width) {
  const std::int64_t used = row_bytes(out.layout, width);
  const bool in_words =
      common_alignment(address_of(first_row), out.stride, used, out.row_bytes) >= 4;
#pragma unroll 1
  for (int row = 0; row < count && used < out.row_bytes; ++row) {
    const int step = in_words ? 4 : 1;
#pragma unroll 1
    for (std::int64_t byte = used + step * warp_lane(); byte < out.row_bytes;
         byte += step * warp_lanes) {
      std::byte* at = first_row + row * out.stride + byte;
      if (in_words) {
        *reinterpret_cast<std::uint32_t*>(at) = 0;
      } else {
        *at = std::byte{0};
      }
    }
  }
}

/// Each lane reports the bad index, or the refused row, at its own position of a run.
template <bool Lean = false>
ROWPOOL_DEVICE void report_sequence_faults(const fault_sink& sink, const warp_context& context,
                                           std::int64_t first, int count, bool refused) {
  const std::int64_t position = first + warp_lane();
  const bool in_run = warp_lane() < count;
  const std::int64_t bag = in_run && sink.first != nullptr ? context.share.bag_at(position) : 0;
  if (reports_indices(sink.policy)) {
    count_and_record(sink, context.number,
                     fault_of_lane<Lean>(context.feature, context.share.source.indices,
                                         context.number, bag, first, first + count));
  }
  record_warp_fault(sink.first, {refused ? fault_kind::not_representable : fault_kind::none,
                                 context.number, bag, position});
}

/// Whether this warp has rows to write. That is safe whatever the offsets hold: positions are
/// clamped to the indices, and rows to the output.
ROWPOOL_DEVICE bool begin_sequence(const device_lookup& call, warp_context& context) {
  clear_unused_counts(call);
  return !has_fatal_fault(call.faults.first) &&
         claim_items(call, lookup_kind::sequence, false, context);
}

/// Where the run in hand goes.
ROWPOOL_DEVICE std::byte* first_row_of(const device_output& out, const warp_context& context) {
  return out.data + (context.share.base + context.item) * out.stride;
}

template <class Formats>
__global__ void ROWPOOL_HALF_OCCUPANCY look_up_sequence(const device_lookup call) {
  auto& context = warp_shared<warp_context>();
  if (!begin_sequence(call, context)) {
    return;
  }
  const device_output& out = call.out;
  const device_feature& feature = context.feature;
  for_each_run(context, warp_lanes, [&](int count) ROWPOOL_INLINED {
    const std::int64_t row =
        warp_lane() < count
            ? checked_row<Formats>(context.tile, feature,
                                   context.share.source.indices[context.item + warp_lane()],
                                   call.faults.policy)
            : pruned;
    std::byte* first_row = first_row_of(out, context);
    const auto target = [&](int number, const row_layout& layout) {
      return row_target::at(first_row + number * out.stride, layout, feature.width);
    };
    const row_gatherer<Formats, decltype(target)> gatherer(context.tile, feature, out.layout, count,
                                                           target);
    bool refused = false;
    if (same_bytes(feature.table.layout, out.layout)) {
      gatherer.copy(row, out.stride);
    } else {
      refused = gatherer.convert(row, false) != write_outcome::written;
    }
    zero_past_width(out, first_row, count, feature.width);
    if (__any_sync(all_lanes, refused || context.tile.has_fault != 0)) {
      report_sequence_faults(call.faults, context, context.item, count, refused);
    }
    return count;
  });
}

}  // namespace rowpool::detail::gpu
