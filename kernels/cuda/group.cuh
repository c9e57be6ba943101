#pragma once

// The kernels of a grouping, before and after CUB's sort.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/warp_team.cuh>
#include <rowpool/train/detail/bag_steps.hpp>
#include <rowpool/train/detail/row_steps.hpp>

#include "faults.cuh"

namespace rowpool::detail::gpu {

/// A warp for each bag, with features on the grid's second axis.
template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY group_request(const device_lookup call,
                                                     const train::grouped all) {
  const bool pooled = all.kind == train::gradient_kind::pooled;
  if (!pooled && stops_writing(call.faults.first)) {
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
        offer_first(call.faults.first, range.clamped
                                           ? share.source.fault(f, bag, range.begin)
                                           : fault_record{fault_kind::layout_exceeds_request, f, 0,
                                                          0, share.end, all.bag_count});
        return;
      }
      const std::byte* gradient = pooled ? call.result_of(share, feature, bag) : nullptr;
      const std::int64_t faults =
          train::group_bag(warp_team(), all, share.source,
                           {f, range, share.first_index, number, gradient}, call.faults.policy);
      if (__any_sync(all_lanes, faults > 0)) {
        audit_indices(call.faults, feature, share.source.indices, f, bag, range.begin, range.end);
      }
    }
  }
}

template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY group_sparse(const train::sparse_rows given,
                                                    const train::grouped all,
                                                    fault_record* record) {
  if (const fault_record found = given.count_fault(all); found.kind != fault_kind::none) {
    offer_first(grid_warp() == 0 ? record : nullptr, found);
    return;
  }
  for (std::int64_t first = grid_warp() * warp_lanes; first < all.positions;
       first += grid_warps() * warp_lanes) {
    offer_first(record, given.group(all, first + warp_lane()));
  }
}

/// One thread. `runs` counts all distinct keys, of which the first are the rows to update.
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
