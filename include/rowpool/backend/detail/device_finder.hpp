#pragma once

// How rowpool::io reaches device memory, with no executor and without linking CUDA.

#include <atomic>
#include <memory>

#include <rowpool/backend/detail/device.hpp>

namespace rowpool::detail {

/// Serves one save or load, on one thread.
class ROWPOOL_API device_finder {
 public:
  device_finder() = default;
  device_finder(const device_finder&) = delete;
  device_finder& operator=(const device_finder&) = delete;
  virtual ~device_finder() = default;

  /// Waits for the queued work that may be using an array. Returns the device to copy it with,
  /// which lasts as long as this finder, or null if the array is in host memory.
  virtual result<const device*> await(const void* data, bool host_can_read) = 0;
};

/// Set before `main` in a program that uses rowpool::cuda.
ROWPOOL_API inline constinit std::atomic<std::unique_ptr<device_finder> (*)()> make_device_finder{};

}  // namespace rowpool::detail
