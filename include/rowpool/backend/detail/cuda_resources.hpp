#pragma once

// What rowpool::cuda offers the libraries above it, so that they keep its rules for CUDA calls.

#include <cstddef>

#include <rowpool/core/detail/pages.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::detail::gpu {

/// While it lives, this thread's waits, allocations and frees invalidate no graph capture. That
/// does not extend to `cudaDeviceSynchronize`, or to waiting for the captured stream itself.
class ROWPOOL_API relaxed_capture {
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
ROWPOOL_API result<shared_bytes> allocate_on_device(std::size_t bytes);

/// Host memory that every device can reach, which is freed as `allocate_on_device` describes.
ROWPOOL_API result<shared_bytes> allocate_pinned(std::size_t bytes);

}  // namespace rowpool::detail::gpu
