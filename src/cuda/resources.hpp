#pragma once

// Memory, streams and events that any thread may use and drop, whichever device it has.

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include <cuda_runtime_api.h>

#include <rowpool/backend/detail/cuda_resources.hpp>
#include <rowpool/core/detail/fork.hpp>

namespace rowpool::detail::gpu {

result<int> current_device_number();

/// Runs `body` with `device` current, in relaxed capture mode. The calling thread keeps its own
/// device, and no context is made there.
status on_device(int device, const std::function<status()>& body);

/// Refuses to use `what` in a child of the process that `made` it, where CUDA calls fail or hang.
status check_not_inherited(const fork_detector& made, std::string_view what);

/// Uninitialized memory that is allocated, and freed, in the order of a stream of the current
/// device.
result<shared_bytes> allocate_in_order(cudaStream_t stream, std::size_t bytes);

using shared_stream = std::shared_ptr<CUstream_st>;

/// A stream of the current device that does not wait for the legacy one.
result<shared_stream> make_stream();

}  // namespace rowpool::detail::gpu
