#pragma once

#include <cuda_runtime_api.h>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::detail::gpu {

/// Queues a copy between any kinds of memory that the current device or the host can reach.
status queue_copy(cudaStream_t stream, const strided_copy& rows);

/// Queues a copy from a device that `to_device` has no access to. Unlike other copies, this one
/// also takes memory from a pool or from the virtual memory API.
status queue_peer_copy(cudaStream_t stream, const strided_copy& rows, int to_device,
                       int from_device);

}  // namespace rowpool::detail::gpu
