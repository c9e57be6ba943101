#pragma once

// A scan whose terms are computed and whose sums are used where they arise, so that it reads its
// input once and joins other work in one kernel.
//
// Blocks take tiles in the order of a counter. Each publishes its tile's own sum, looks back over
// the tiles before it until one has its whole prefix, and then publishes its own. A tile waits only
// for tiles that running blocks have taken.

#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/kernels/cuda/detail/warp_team.cuh>

namespace rowpool::detail::gpu {

/// What a tile has published. Each half of the sum shares a word with the stage, so a reader that
/// finds one stage in both needs no fence.
class tile_state {
 public:
  enum stage : std::uint64_t { nothing, own_sum, whole_prefix };

  ROWPOOL_DEVICE tile_state(std::uint64_t* words, std::int64_t tile)
      : words_(words + 1 + 2 * tile) {}

  ROWPOOL_DEVICE void publish(stage reached, std::int64_t sum) const {
    const auto bits = static_cast<std::uint64_t>(sum);
    words_[0] = reached << 32 | (bits & 0xFFFF'FFFF);
    words_[1] = reached << 32 | bits >> 32;
  }

  ROWPOOL_DEVICE stage read(std::int64_t& sum) const {
    const std::uint64_t low = words_[0];
    const std::uint64_t high = words_[1];
    sum = static_cast<std::int64_t>(high << 32 | (low & 0xFFFF'FFFF));
    return low >> 32 == high >> 32 ? static_cast<stage>(low >> 32) : nothing;
  }

 private:
  volatile std::uint64_t* words_;
};

/// One warp finds the total of the tiles before one.
ROWPOOL_DEVICE std::int64_t look_back(std::uint64_t* words, std::int64_t tile, std::int64_t own) {
  if (warp_lane() == 0) {
    tile_state(words, tile).publish(tile_state::own_sum, own);
  }
  std::int64_t before = 0;
  unsigned complete = 0;
#pragma unroll 1
  for (std::int64_t other = tile - 1 - warp_lane(); complete == 0;) {
    std::int64_t sum = 0;
    const auto reached = other < 0 ? tile_state::whole_prefix : tile_state(words, other).read(sum);
    if (__all_sync(all_lanes, reached != tile_state::nothing)) {
      complete = __ballot_sync(all_lanes, reached == tile_state::whole_prefix);
      const bool counts = (complete & ((1U << warp_lane()) - 1)) == 0;
      before = wrapping_sum(before, warp_team::sum(counts ? sum : 0));
      other -= warp_lanes;
    }
  }
  if (warp_lane() == 0) {
    tile_state(words, tile).publish(tile_state::whole_prefix, wrapping_sum(before, own));
  }
  return before;
}

struct scan_memory {
  std::int64_t warp_sums[scan_threads / warp_lanes];
  std::int64_t tile;
  std::int64_t before;   ///< The total of the tiles before it,
  std::int64_t through;  ///< and with its own.
};

/// Blocks of `scan_threads` call `emit(i, the total of the terms before i)` for each i below
/// `items`. `words` is null if one block does it all.
template <class Term, class Emit>
ROWPOOL_DEVICE void scan_items(scan_memory& shared, std::int64_t items, std::uint64_t* words,
                               const Term& term, const Emit& emit) {
  const int warp = static_cast<int>(threadIdx.x) / warp_lanes;
#pragma unroll 1
  for (int round = 0;; ++round) {
    __syncthreads();
    if (threadIdx.x == 0) {
      shared.tile = words == nullptr ? round
                                     : static_cast<std::int64_t>(atomicAdd(
                                           reinterpret_cast<unsigned long long*>(words), 1));
    }
    __syncthreads();
    if (shared.tile * scan_tile >= items) {
      return;
    }
    const std::int64_t first =
        shared.tile * scan_tile + warp * warp_lanes * scan_lane_items + warp_lane();
    std::int64_t sums[scan_lane_items];
#pragma unroll
    for (int r = 0; r < scan_lane_items; ++r) {
      sums[r] = first + r * warp_lanes < items ? term(first + r * warp_lanes) : 0;
    }
    std::int64_t total = 0;
#pragma unroll
    for (std::int64_t& sum : sums) {
      const std::int64_t own = sum;
      sum = wrapping_sum(total, warp_team::sum_before(own));
      total = __shfl_sync(all_lanes, wrapping_sum(sum, own), warp_lanes - 1);
    }
    if (warp_lane() == 0) {
      shared.warp_sums[warp] = total;
    }
    __syncthreads();
    std::int64_t earlier = 0;
    total = 0;
#pragma unroll
    for (int w = 0; w < scan_threads / warp_lanes; ++w) {
      earlier = w == warp ? total : earlier;
      total = wrapping_sum(total, shared.warp_sums[w]);
    }
    if (warp == 0) {
      const std::int64_t before = words != nullptr ? look_back(words, shared.tile, total) : 0;
      if (warp_lane() == 0) {
        shared.before = words == nullptr && round > 0 ? shared.through : before;
        shared.through = wrapping_sum(shared.before, total);
      }
    }
    __syncthreads();
    earlier = wrapping_sum(earlier, shared.before);
#pragma unroll
    for (int r = 0; r < scan_lane_items; ++r) {
      if (first + r * warp_lanes < items) {
        emit(first + r * warp_lanes, wrapping_sum(earlier, sums[r]));
      }
    }
  }
}

}  // namespace rowpool::detail::gpu
