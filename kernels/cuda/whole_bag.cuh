#pragma once

// What every pooling kernel does with an unusual bag: the whole warp queues it or opens it, and
// finds out what is wrong with it.

#include <cstddef>
#include <cstdint>

#include "long_bags.cuh"

namespace rowpool::detail::gpu {

enum class bag_outcome : std::uint8_t { written, queued, refused };

/// Leaves a very long bag to the next launch if there is a queue, and returns true. Any other
/// becomes the tile's `whole_bag`.
ROWPOOL_DEVICE bool queue_or_open(const device_lookup& call, warp_context& context,
                                  std::int64_t number, const bag_range& range, std::byte* out) {
  if (queue_bag(call.queue, context, number, range, out)) {
    return true;
  }
  set_for_warp(context.tile.bag, {range.begin, range.size()});
  return false;
}

/// Scans a bag, counts its faults and records the first. The next launch scans a queued one.
template <bool Lean = false>
ROWPOOL_DEVICE void report_bag(const device_lookup& call, const warp_context& context,
                               std::int64_t number, bag_outcome outcome) {
  const feature_share& share = context.share;
  const bag_range range = share.bag(number);
  const bool scans = outcome != bag_outcome::queued && reports_indices(call.faults.policy);
  const std::int64_t positions = Lean ? 0 : context.feature.positions;
  const bool is_bad = range.clamped || (positions > 0 && range.size() > positions);
  // A round before the first has the bag's own fault, so that the code for recording stands once.
#pragma unroll 1
  for (std::int64_t first = range.begin - (is_bad ? warp_lanes : 0);
       first < (scans ? range.end : range.begin); first += warp_lanes) {
    fault_record found;
    if (first >= range.begin) {
      found = fault_of_lane<Lean>(context.feature, share.source.indices, context.number, number,
                                  first, range.end);
    } else if (warp_lane() == 0) {
      found = range.clamped
                  ? share.source.fault(context.number, number, range.begin)
                  : position_fault(positions, context.number, number, range.begin, range.size());
    }
    count_and_record(call.faults, context.number, found);
  }
  if (outcome == bag_outcome::refused) {
    record_warp_fault(call.faults.first,
                      {fault_kind::not_representable, context.number, number, range.begin});
  }
}

}  // namespace rowpool::detail::gpu
