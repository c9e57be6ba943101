#pragma once

// Hands each warp its run of bags or rows, a feature at a time.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/reduce.cuh>

#include "arguments.hpp"

namespace rowpool::detail::gpu {

/// A warp's tile, and its copy of what it is working on. That would not fit in its registers.
struct warp_context {
  warp_tile tile;
  device_feature feature;
  feature_share share;
  std::int64_t item;    ///< The first of the run.
  std::int32_t number;  ///< Of the feature.
  bounds_policy policy;

  [[nodiscard]] ROWPOOL_DEVICE bag_reader reader() { return {tile, feature, share.source, policy}; }

  ROWPOOL_DEVICE void open(const device_lookup& call, lookup_kind kind, int feature_number) {
    constexpr int words = sizeof(device_feature) / sizeof(uint4);
    static_assert(words <= warp_lanes);
    const device_feature* given = call.features + feature_number;
    __syncwarp();
    if (warp_lane() < words) {
      reinterpret_cast<uint4*>(&feature)[warp_lane()] =
          __ldg(reinterpret_cast<const uint4*>(given) + warp_lane());
    }
    __syncwarp();
    if (warp_lane() == 0) {
      share = call.request.share(kind, feature_number);
      if (!feature.weighted) {
        share.source.weights = nullptr;
      }
      number = feature_number;
      policy = call.faults.policy;
      tile.troubled = false;
    }
    __syncwarp();
  }
};

/// Calls `body(first, count)` for this warp's bags, or positions, of each feature that it opens.
template <class Body>
ROWPOOL_DEVICE void for_each_run(const device_lookup& call, lookup_kind kind, warp_context& context,
                                 const Body& body) {
#pragma unroll 1
  for (std::int64_t first = grid_warp() * call.run;
       first < call.items && !call.request.ends_by(first);
       first = context.item + grid_warps() * afresh(call.run)) {
    set_for_warp(context.item, first);
    int feature = call.request.feature_at(kind, first);
#pragma unroll 1
    do {
      context.open(call, kind, feature);
      const feature_share& share = context.share;
      const std::int64_t begin = max(context.item, share.first);
      const std::int64_t end = min(min(context.item + afresh(call.run), call.items), share.end);
      if (begin < end) {
        body(begin - share.base, static_cast<int>(end - begin));
      }
      feature = context.number + 1;
    } while (context.share.end < context.item + afresh(call.run) &&
             feature < call.request.features);
  }
}

}  // namespace rowpool::detail::gpu
