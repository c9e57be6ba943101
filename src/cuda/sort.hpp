#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

#include <rowpool/train/detail/jobs.hpp>

namespace rowpool::detail::gpu {

/// Sorts the keys with their numbered positions, and writes the start of each run of equal keys.
/// With no `scratch`, it only sets the `bytes` that it needs.
cudaError_t sort_and_encode(const train::grouping_job& job, std::int32_t* runs, void* scratch,
                            std::size_t& bytes, cudaStream_t stream);

}  // namespace rowpool::detail::gpu
