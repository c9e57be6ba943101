#pragma once

#include <cstdint>

#include <rowpool/core/detail/config.hpp>

namespace rowpool::detail::gpu {

/// The whole block says that it has finished. Returns whether all others have too, and it then sees
/// what they wrote. `finished` starts as 0, and ends so.
ROWPOOL_DEVICE bool is_last_block(std::uint32_t* finished) {
  __threadfence();
  __syncthreads();
  const bool last = threadIdx.x == 0 && atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
  __threadfence();
  return __syncthreads_or(last) != 0;
}

}  // namespace rowpool::detail::gpu
