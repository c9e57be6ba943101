#pragma once

// The least that any lookup must do: load the rows.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace rowpool::gpu_cases {

inline constexpr int gather_load = 16;

/// Loads the aligned `gather_load` bytes that cover each id's row, of up to 4080 bytes. If `sums`,
/// it adds all their words to `*sum`, which is otherwise left unspecified.
cudaError_t queue_gather(cudaStream_t stream, const std::byte* rows, std::int64_t row_bytes,
                         const std::int32_t* ids, std::int64_t count, std::uint32_t* sum,
                         bool sums);

}  // namespace rowpool::gpu_cases
