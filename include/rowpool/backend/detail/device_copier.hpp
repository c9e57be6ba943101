#pragma once

// How rowpool::io reaches device memory, without linking CUDA.

#include <atomic>
#include <memory>

#include <rowpool/backend/detail/strided_copy.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::detail {

/// Serves one save or load, on one thread.
class ROWPOOL_API device_copier {
 public:
  device_copier() = default;
  device_copier(const device_copier&) = delete;
  device_copier& operator=(const device_copier&) = delete;
  virtual ~device_copier() = default;

  /// Waits for the queued work that may be using an array. Returns the device to `copy` it with, or
  /// `no_device` if it is not in a device's memory.
  virtual result<int> await(const void* data, bool host_can_read) = 0;

  /// One side is in host memory. The copy has finished when this returns.
  virtual status copy(int device, const strided_copy& rows) = 0;

  static constexpr int no_device = -1;
};

/// Set before `main` in a program that uses rowpool::cuda.
ROWPOOL_API inline constinit std::atomic<std::unique_ptr<device_copier> (*)()> make_device_copier{};

}  // namespace rowpool::detail
