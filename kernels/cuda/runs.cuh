#pragma once

// Hands each warp of a lookup its work: some consecutive bags, or in a sequence some positions, of
// one feature.
//
// Only the device knows how many indices each feature has. So each warp reads the features'
// boundaries, and they all deal themselves out alike: one to each feature, and the rest in
// proportion to its work. The warps of a feature take equal numbers of its items.
//
// Grid: the second and third axes number the blocks. The first is for the panels of wide rows,
// which so run at the same time, and share their fetches from memory.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/reduce.cuh>

#include "arguments.hpp"

namespace rowpool::detail::gpu {

template <int = 0>
__device__ uint4 zero_row[panel_columns / 4];

/// Stands in for an index that reads no row, so that the others keep their places in a tile. Adding
/// -0 changes no sum, not even the sign of a zero.
ROWPOOL_DEVICE resolved_row no_row(lookup_kind kind) {
  const float zero = kind == lookup_kind::pooled ? -0.0F : 0.0F;
  return {reinterpret_cast<const std::byte*>(zero_row<>), {zero, zero}};
}

/// The whole warp copies a feature into its shared memory.
ROWPOOL_DEVICE void copy_feature(device_feature& to, const device_feature* from) {
  constexpr int words = sizeof(device_feature) / sizeof(uint4);
  static_assert(words <= warp_lanes);
  __syncwarp();
  if (const unsigned lane = warp_lane(); lane < words) {
    reinterpret_cast<uint4*>(&to)[lane] = __ldg(reinterpret_cast<const uint4*>(from) + lane);
  }
  __syncwarp();
}

/// A warp's tile and its copy of the current feature, which would not fit in registers.
struct warp_context {
  warp_tile tile;
  device_feature feature;
  feature_share share;
  std::int64_t item;    ///< The first of the run in hand.
  std::int64_t end;     ///< Of this warp's items.
  std::int32_t number;  ///< The feature's number.
  bounds_policy policy;

  [[nodiscard]] ROWPOOL_DEVICE bag_reader reader() { return {tile, feature, share.source, policy}; }

  /// The whole warp makes a feature the current one, and clears `has_fault`.
  ROWPOOL_DEVICE void open(const device_lookup& call, lookup_kind kind, int feature_number) {
    copy_feature(feature, call.features + feature_number);
    if (warp_lane() == 0) {
      share = call.request.share(kind, feature_number);
      if (!feature.weighted) {
        share.source.weights = nullptr;
      }
      number = feature_number;
      policy = call.faults.policy;
      tile.has_fault = 0;
    }
    __syncwarp();
  }

  /// The items of the next run, which may have `longest`.
  [[nodiscard]] ROWPOOL_DEVICE int next_run(int longest) const {
    return static_cast<int>(min(end - item, std::int64_t{longest}));
  }

  /// The whole warp moves on by `count` items, and clears `has_fault`.
  ROWPOOL_DEVICE void advance(int count) {
    __syncwarp();
    if (warp_lane() == 0) {
      item += count;
      tile.has_fault = 0;
    }
    __syncwarp();
  }
};

/// This warp is number `part` of the `parts` that work on a feature.
struct work_share {
  int feature;
  int part;
  int parts;
};

/// Each round divides some features among 31 lanes, and their warps with them. Where bad offsets
/// make the boundaries fall, all features count the same, so that each bag still has one warp.
ROWPOOL_DEVICE work_share find_share(const device_lookup& call, int warp) {
  work_share own{0, warp, call.warps};
#pragma unroll 1
  for (int count = call.request.features; count > 1;) {
    const int step = (count - 1) / (warp_lanes - 1) + 1;
    const int before = min(warp_lane() * step, count);
    const std::int64_t work = call.request.work_before(own.feature + before, call.bag_work);
    auto place = static_cast<float>(work - __shfl_sync(all_lanes, work, 0));
    float whole = __shfl_sync(all_lanes, place, warp_lanes - 1);
    if (__any_sync(all_lanes, place < __shfl_up_sync(all_lanes, place, 1) || whole == 0)) {
      place = static_cast<float>(before);
      whole = static_cast<float>(count);
    }
    const int spare = own.parts - count;
    const auto dealt = static_cast<int>(place * __fdividef(static_cast<float>(spare), whole));
    const int start = before < count ? before + min(dealt, spare) : own.parts;
    const int lane = __popc(__ballot_sync(all_lanes, start <= own.part)) - 1;
    const int first = __shfl_sync(all_lanes, start, lane);
    own = {own.feature + lane * step, own.part - first,
           __shfl_sync(all_lanes, start, lane + 1) - first};
    count = min(step, count - lane * step);
  }
  return own;
}

ROWPOOL_DEVICE unsigned block_number() { return blockIdx.z * gridDim.y + blockIdx.y; }
ROWPOOL_DEVICE unsigned panel_number() { return blockIdx.x; }

/// Under a policy that counts no faults, this saves the lookup a memset.
ROWPOOL_DEVICE void clear_unused_counts(const device_lookup& call) {
  if (block_number() == 0 && call.faults.counts != nullptr && !counts_faults(call.faults.policy)) {
#pragma unroll 1
    for (int f = static_cast<int>(threadIdx.x); f < call.request.features; f += block_threads) {
      call.faults.counts[f] = 0;
    }
  }
}

/// Opens this warp's feature, and sets the context's items: bags if `in_bags`, and else the
/// positions that the output has rows for. Returns whether there are any.
ROWPOOL_DEVICE bool claim_items(const device_lookup& call, lookup_kind kind, bool in_bags,
                                warp_context& context) {
  const auto warp = static_cast<int>(block_number() * block_warps + threadIdx.x / warp_lanes);
  if (warp >= call.warps) {
    return false;
  }
  const work_share own = find_share(call, warp);
  context.open(call, kind, own.feature);
  const feature_share& share = context.share;
  const std::int64_t first = in_bags ? 0 : share.first;
  const std::int64_t end = in_bags ? share.source.bags : min(share.end, call.out.rows - share.base);
  if (first >= end) {
    return false;
  }
  // Rounded up, so that each group of lanes has as many.
  const std::int64_t each =
      static_cast<std::int64_t>(static_cast<std::uint64_t>(end - first - 1) /
                                    static_cast<unsigned>(own.parts) |
                                static_cast<unsigned>(context.feature.groups - 1)) +
      1;
  const std::int64_t item = first + own.part * each;
  if (warp_lane() == 0) {
    context.item = item;
    context.end = min(item + each, end);
  }
  __syncwarp();
  return item < end;
}

/// Calls `body(count)` for each run of up to `longest` of this warp's items, from the context's
/// `item` on. The body returns how many of them it took.
template <class Body>
ROWPOOL_DEVICE void for_each_run(warp_context& context, int longest, const Body& body) {
#pragma unroll 1
  while (true) {
    const int taken = body(context.next_run(longest));
    if (context.item + taken == context.end) {
      return;
    }
    context.advance(taken);
  }
}

}  // namespace rowpool::detail::gpu
