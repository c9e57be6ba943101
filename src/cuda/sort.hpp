#pragma once

// The stable sort of radix_sort.cuh, compiled once.

#include <cstddef>
#include <cstdint>
#include <span>

#include <cuda_runtime_api.h>

#include <rowpool/core/status.hpp>
#include <rowpool/kernels/cuda/detail/tuning.hpp>

#include "kernels/cuda/sort_tiles.hpp"

namespace rowpool::detail::gpu {

/// It is compiled for 32-bit keys and positions, 64-bit ones, and 64-bit keys with 32-bit
/// positions.
template <class Key, class Position>
struct key_sort {
  sorted_arrays<Key, Position> input;  ///< It stays as it is.
  sorted_arrays<Key, Position> spare;
  sorted_arrays<Key, Position> sorted;
  Position items;
  int bits;  ///< The lowest of the keys. Higher ones may count too, so they must agree in order.

  /// What `queue` needs for up to so many items.
  static std::int64_t scratch_bytes(std::int64_t items);

  static const void* kernel(bool is_small);

  status queue(const gpu_traits& device, std::span<std::byte> scratch, cudaStream_t stream) const;
};

}  // namespace rowpool::detail::gpu
