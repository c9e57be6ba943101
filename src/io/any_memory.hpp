#pragma once

// Reads and writes a caller's arrays, in host or device memory.

#include <array>
#include <memory>
#include <string_view>

#include <rowpool/backend/detail/device_copier.hpp>

namespace rowpool::io::detail {

using rowpool::detail::strided_copy;

/// Serves one save or load.
class any_memory {
 public:
  static constexpr int on_host = rowpool::detail::device_copier::no_device;

  any_memory();
  any_memory(const any_memory&) = delete;
  any_memory& operator=(const any_memory&) = delete;
  ~any_memory();

  /// Waits for the devices that may be using an array of at least one byte. Returns the device that
  /// has it, or `on_host`, and refuses memory that is out of reach.
  result<int> await(std::string_view name, const void* data);

  /// Copies between host memory and an array, given what `await` returned for that.
  status copy(int place, const strided_copy& rows);

 private:
  [[nodiscard]] bool host_can_read(const void* data) const;

  std::unique_ptr<rowpool::detail::device_copier> devices_;  ///< Null without rowpool::cuda.
  std::array<int, 2> pipe_{-1, -1};
};

}  // namespace rowpool::io::detail
