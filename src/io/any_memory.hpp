#pragma once

// Reads and writes a caller's arrays, in host or device memory.

#include <memory>
#include <string_view>

#include <rowpool/backend/detail/device_finder.hpp>
#include <rowpool/backend/detail/host_device.hpp>

#include "src/support/files.hpp"

namespace rowpool::io::detail {

using rowpool::detail::device;
using rowpool::detail::strided_copy;

/// Serves one save or load.
class any_memory {
 public:
  any_memory();

  /// Waits for the devices that may be using an array of at least one byte. Returns the device to
  /// copy it with, which lasts as long as this object, and refuses memory that is out of reach.
  result<const device*> await(std::string_view name, const void* data);

 private:
  [[nodiscard]] bool host_can_read(const void* data) const;

  rowpool::detail::device_for<cpu::executor> host_;
  std::unique_ptr<rowpool::detail::device_finder> finder_;  ///< Null without rowpool::cuda.
  rowpool::detail::file_descriptor read_end_;               ///< Of a pipe.
  rowpool::detail::file_descriptor write_end_;
};

/// Copies between host memory and an array, on the device from `await`.
inline status copy_now(const device& on, const strided_copy& rows) {
  const status queued = on.copy(rows);
  const status done = on.wait();
  return queued ? done : queued;
}

}  // namespace rowpool::io::detail
