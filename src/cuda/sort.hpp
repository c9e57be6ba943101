#pragma once

// CUB's stable sort, compiled once.

#include <cstddef>
#include <cstdint>
#include <span>

#include <cuda_runtime_api.h>

#include <rowpool/core/status.hpp>

namespace rowpool::detail::gpu {

/// It is compiled for 32-bit keys and positions, 64-bit ones, and 64-bit keys with 32-bit
/// positions.
template <class Key, class Position>
struct key_sort {
  const Key* keys;
  Key* sorted_keys;
  const Position* positions;
  Position* sorted_positions;
  Position items;
  int bits;  ///< The lowest of the keys, by which they are sorted.

  /// The scratch that `queue` needs.
  [[nodiscard]] result<std::int64_t> bytes() const;

  status queue(std::span<std::byte> scratch, cudaStream_t stream) const;
};

}  // namespace rowpool::detail::gpu
