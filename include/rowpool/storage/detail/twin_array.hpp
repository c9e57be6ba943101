#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <rowpool/backend/detail/device.hpp>

namespace rowpool::storage::detail {

/// An array on the host and its twin in an executor's memory, which on the CPU are one.
template <class T>
class twin_array {
 public:
  using device = rowpool::detail::device;

  /// Growing loses the contents. It frees none of a GPU's memory, since that waits for every
  /// stream.
  status reserve(const device& on, std::int64_t size) {
    using rowpool::detail::allocation;
    if (size <= capacity_ && host_) {
      return {};
    }
    const std::int64_t capacity = size + (on.is_host() ? size / 4 : size);
    const std::size_t bytes = static_cast<std::size_t>(capacity) * sizeof(T);
    const auto here = on.allocate(bytes, allocation::staging);
    const auto there = here && !on.is_host() ? on.allocate(bytes, allocation::zeroed) : here;
    ROWPOOL_TRY(there.status());
    if (!on.is_host()) {
      outgrown_.insert(outgrown_.end(), {host_, device_});
    }
    host_ = *here;
    device_ = *there;
    capacity_ = capacity;
    return {};
  }

  [[nodiscard]] T* host() const { return reinterpret_cast<T*>(host_.get()); }
  [[nodiscard]] T* twin() const { return reinterpret_cast<T*>(device_.get()); }

  /// These only queue their copy.
  status upload(const device& on, std::int64_t count, std::int64_t first = 0) const {
    return copy(on, twin() + first, host() + first, count);
  }
  status download(const device& on, std::int64_t count, std::int64_t first = 0) const {
    return copy(on, host() + first, twin() + first, count);
  }

 private:
  static status copy(const device& on, T* to, const T* from, std::int64_t count) {
    const std::int64_t bytes = count * std::int64_t{sizeof(T)};
    return to == from ? status{}
                      : on.copy({reinterpret_cast<std::byte*>(to), bytes,
                                 reinterpret_cast<const std::byte*>(from), bytes, 1, bytes});
  }

  rowpool::detail::shared_bytes host_;
  rowpool::detail::shared_bytes device_;
  std::vector<rowpool::detail::shared_bytes> outgrown_;
  std::int64_t capacity_ = 0;
};

}  // namespace rowpool::storage::detail
