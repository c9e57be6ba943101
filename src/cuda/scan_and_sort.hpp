#pragma once

// CUB's scan and sort, compiled once. With no memory of their `own`, they only set the `bytes` that
// they need.

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

#include <rowpool/backend/detail/pass_shapes.hpp>

namespace rowpool::detail::gpu {

/// Replaces each of the `items` sums by the total of those before it.
status queue_scan(std::int64_t* sums, std::int64_t items, void* own, std::size_t& bytes,
                  cudaStream_t stream);

status queue_sort(const sort_arrays& room, std::int64_t items, int bits, std::size_t& bytes,
                  cudaStream_t stream);

}  // namespace rowpool::detail::gpu
