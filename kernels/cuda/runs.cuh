#pragma once

// Hands each warp its work. The items of a lookup, bags or output rows, are numbered through all
// features. Warp w takes the `call.run` items from w * `call.run` on, and then strides by the size
// of the grid.
//
// A run may span features. For each in turn, the warp copies the feature's description and its
// share of the request into shared memory, and calls the kernel's body.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/reduce.cuh>

#include "arguments.hpp"

namespace rowpool::detail::gpu {

/// A warp's tile and its copy of the current feature, which would not fit in registers.
struct warp_context {
  warp_tile tile;
  device_feature feature;
  feature_share share;
  std::int64_t item;    ///< The run's first item.
  std::int32_t number;  ///< The feature's number.
  bounds_policy policy;

  [[nodiscard]] ROWPOOL_DEVICE bag_reader reader() { return {tile, feature, share.source, policy}; }

  /// The whole warp makes a feature the current one, and clears `has_fault`.
  ROWPOOL_DEVICE void open(const device_lookup& call, lookup_kind kind, int feature_number) {
    constexpr int words = sizeof(device_feature) / sizeof(uint4);
    static_assert(words <= warp_lanes);
    const device_feature* source = call.features + feature_number;
    __syncwarp();
    if (warp_lane() < words) {
      reinterpret_cast<uint4*>(&feature)[warp_lane()] =
          __ldg(reinterpret_cast<const uint4*>(source) + warp_lane());
    }
    __syncwarp();
    if (warp_lane() == 0) {
      share = call.request.share(kind, feature_number);
      if (!feature.weighted) {
        share.source.weights = nullptr;
      }
      number = feature_number;
      policy = call.faults.policy;
      tile.has_fault = false;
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
       first = context.item + grid_warps() * prevent_hoisting(call.run)) {
    set_for_warp(context.item, first);
    int feature = call.request.feature_at(kind, first);
#pragma unroll 1
    do {
      context.open(call, kind, feature);
      const feature_share& share = context.share;
      const std::int64_t begin = max(context.item, share.first);
      const std::int64_t end =
          min(min(context.item + prevent_hoisting(call.run), call.items), share.end);
      if (begin < end) {
        body(begin - share.base, static_cast<int>(end - begin));
      }
      feature = context.number + 1;
    } while (context.share.end < context.item + prevent_hoisting(call.run) &&
             feature < call.request.features);
  }
}

}  // namespace rowpool::detail::gpu
