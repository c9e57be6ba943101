#pragma once

// Lets the training steps, which are written once for any team, run on a warp.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/lanes.cuh>

namespace rowpool::detail::gpu {

/// The device's team: a warp, with a lane for every 32nd column.
struct warp_team {
  static constexpr int size = warp_lanes;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % warp_lanes); }
  __device__ static void sync() { __syncwarp(); }
  __device__ static void set_bits(std::uint32_t& word, std::uint32_t bits) {
    atomicOr(&word, bits);
  }

  /// Every lane gets the same bits.
  template <class T>
  __device__ static T sum(T value) {
#pragma unroll
    for (int distance = 1; distance < size; distance *= 2) {
      value += __shfl_xor_sync(all_lanes, value, distance);
    }
    return value;
  }

  /// The lanes that vote yes, and those of them before this one.
  __device__ static int count(bool vote) { return __popc(__ballot_sync(all_lanes, vote)); }
  __device__ static int count_before(bool vote) {
    return __popc(__ballot_sync(all_lanes, vote) & ((1U << lane()) - 1));
  }

  __device__ static std::uint64_t greatest(std::uint64_t value) {
#if __CUDA_ARCH__ >= 800
    const auto own_high = static_cast<unsigned>(value >> 32);
    const unsigned high = __reduce_max_sync(all_lanes, own_high);
    return std::uint64_t{high} << 32 |
           __reduce_max_sync(all_lanes, own_high == high ? static_cast<unsigned>(value) : 0U);
#else
#pragma unroll
    for (int distance = 1; distance < size; distance *= 2) {
      value = max(value, __shfl_xor_sync(all_lanes, value, distance));
    }
    return value;
#endif
  }

  /// Over the lanes before this one.
  template <class T>
  __device__ static T sum_before(T value) {
    T through = value;
#pragma unroll
    for (int distance = 1; distance < size; distance *= 2) {
      const T earlier = __shfl_up_sync(all_lanes, through, static_cast<unsigned>(distance));
      through += lane() >= distance ? earlier : 0;
    }
    return through - value;
  }

  template <class Visit>
  ROWPOOL_DEVICE static void for_each(std::int64_t count, const Visit& visit) {
#pragma unroll 2
    for (std::int64_t column = lane(); column < count; column += size) {
      visit(column);
    }
  }

  template <class Term>
  ROWPOOL_DEVICE static float sum_over(std::int64_t count, const Term& term) {
    float own = 0;
#pragma unroll 1
    for (std::int64_t column = lane(); column < count; column += size) {
      own += term(column);
    }
    return sum(own);
  }
};

}  // namespace rowpool::detail::gpu
