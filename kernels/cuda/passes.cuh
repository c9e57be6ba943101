#pragma once

// Runs one pass of a job from <rowpool/backend/detail/passes.hpp>, with a thread for each item.

#include <cstdint>

namespace rowpool::detail::gpu {

template <class Pass, class Job>
__global__ void run_pass(const Job job, std::int64_t items) {
  const std::int64_t threads = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < items;
       i += threads) {
    job.pass(Pass(), i);
  }
}

}  // namespace rowpool::detail::gpu
