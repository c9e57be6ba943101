#pragma once

// The kernels that group a request's indices by row for training, around CUB's sort.
//
// - `group_request` writes a sort key for each index of a lookup. Features are on the grid's second
//   axis, and each warp takes a bag.
// - `group_sparse` does so for rows that the caller lists, with a thread for each.
// - `finish_grouping` runs in one thread after the sort, and counts the distinct rows to update.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/warp_team.cuh>
#include <rowpool/train/detail/bag_steps.hpp>
#include <rowpool/train/detail/row_steps.hpp>

#include "faults.cuh"

namespace rowpool::detail::gpu {

template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY group_request(const device_lookup call,
                                                     const train::grouped all) {
  const bool pooled = all.kind == train::gradient_kind::pooled;
  if (!pooled && has_fatal_fault(call.faults.first)) {
    return;
  }
  for (int f = blockIdx.y; f < call.request.features; f += gridDim.y) {
    const device_feature& feature = call.features[f];
    feature_share found =
        call.request.share(pooled ? lookup_kind::pooled : lookup_kind::sequence, f);
    found.source.weights = feature.weighted ? found.source.weights : nullptr;
    feature_share& share = warp_shared<feature_share>();
    set_for_warp(share, found);
    for (std::int64_t bag = grid_warp(); bag < share.source.bags; bag += grid_warps()) {
      const bag_range range = share.bag(bag);
      const std::int64_t number = share.base + bag;
      if (range.clamped || (pooled && number >= all.bag_count)) {
        record_warp_fault(call.faults.first, range.clamped
                                                 ? share.source.fault(f, bag, range.begin)
                                                 : fault_record{fault_kind::layout_exceeds_request,
                                                                f, 0, 0, share.end, all.bag_count});
        return;
      }
      const std::byte* gradient = pooled ? call.result_of(share, feature, bag) : nullptr;
      const std::int64_t faults =
          train::group_bag(warp_team(), all, share.source,
                           {f, range, share.first_index, number, gradient}, call.faults.policy);
      if (__any_sync(all_lanes, faults > 0)) {
        report_bad_indices(call.faults, feature, share.source.indices, f, bag, range.begin,
                           range.end);
      }
    }
  }
}

template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY group_sparse(const train::sparse_rows listed,
                                                    const train::grouped all,
                                                    fault_record* record) {
  if (const fault_record found = listed.count_fault(all); found.kind != fault_kind::none) {
    record_warp_fault(grid_warp() == 0 ? record : nullptr, found);
    return;
  }
  for (std::int64_t first = grid_warp() * warp_lanes; first < all.positions;
       first += grid_warps() * warp_lanes) {
    record_warp_fault(record, listed.group(all, first + warp_lane()));
  }
}

/// `runs` counts all distinct keys, of which the first are the rows to update.
template <int = 0>
__global__ void finish_grouping(const train::grouped all, const std::int32_t* runs,
                                const fault_record* record) {
  train::progress made{0, 0, {}, record->kind != fault_kind::none && record->tolerated == 0, false};
  if (all.kind == train::gradient_kind::dense) {
    made.rows = static_cast<std::int64_t>(all.trained_keys);
  } else if (all.positions > 0) {
    made.rows = last_at_most(*runs + 1, 0, [&](std::int64_t count) {
      return all.row_key(count - 1) < all.trained_keys ? 0 : 1;
    });
  }
  *all.progress = made;
}

}  // namespace rowpool::detail::gpu
