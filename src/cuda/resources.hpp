#pragma once

// Memory, streams and events that any thread may use and drop, whichever device it has.

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>
#include <string_view>

#include <rowpool/backend/detail/cuda_resources.hpp>
#include <rowpool/core/detail/fork.hpp>

namespace rowpool::detail::gpu {

result<int> current_device_number();

/// Runs `body` with `device` current, in relaxed capture mode. The calling thread keeps its own
/// device, and no context is made there.
status on_device(int device, const std::function<status()>& body);

/// Refuses to use `what` in a child of the process that `made` it, where CUDA calls fail or hang.
status check_not_inherited(const fork_detector& made, std::string_view what);

using shared_stream = std::shared_ptr<CUstream_st>;
using shared_event = std::shared_ptr<CUevent_st>;

/// A stream of the current device that does not wait for the legacy one.
result<shared_stream> make_stream();

/// An event of the current device, without timing.
result<shared_event> make_event();

/// Has `waiter` wait for what `queue` has now. It records `event`, which is of that stream's
/// device.
status order_after(cudaStream_t waiter, cudaStream_t queue, cudaEvent_t event);

}  // namespace rowpool::detail::gpu
