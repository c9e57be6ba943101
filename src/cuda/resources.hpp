#pragma once

// Memory, streams and events that any thread may use and drop, whichever device it has.

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include <cuda_runtime_api.h>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/core/detail/pages.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::detail::gpu {

/// While it lives, this thread's waits, allocations and frees invalidate no graph capture. That
/// does not extend to `cudaDeviceSynchronize`, or to waiting for the captured stream itself.
class relaxed_capture {
 public:
  relaxed_capture();
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture();

 private:
  int previous_mode_ = -1;  ///< Stays so if CUDA is not usable.
};

/// Uninitialized memory of the current device. Any thread may drop it, during any capture. In a
/// child of `fork`, dropping it does nothing.
result<shared_bytes> allocate_on_device(std::size_t bytes);

/// Host memory that every device can reach, which is freed as `allocate_on_device` describes.
result<shared_bytes> allocate_pinned(std::size_t bytes);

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
