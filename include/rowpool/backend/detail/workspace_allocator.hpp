#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/core/detail/bits.hpp>

namespace rowpool::detail {

/// Hands out parts of a workspace, or with none only adds up their sizes.
class workspace_allocator {
 public:
  workspace_allocator() = default;
  explicit workspace_allocator(std::span<std::byte> memory)
      : start_(memory.data() +
               (alignment - reinterpret_cast<std::uintptr_t>(memory.data()) % alignment) %
                   alignment) {}

  template <class T>
  T* allocate(std::int64_t count) {
    T* first = start_ != nullptr && count > 0 ? reinterpret_cast<T*>(start_ + used_) : nullptr;
    // Saturating, at far more than any memory.
    used_ += round_up(std::min(count, std::int64_t{1} << 52) * std::int64_t{sizeof(T)}, alignment);
    return first;
  }

  /// With room to align the start of any workspace.
  [[nodiscard]] std::int64_t bytes() const { return used_ + alignment; }

 private:
  static constexpr std::int64_t alignment = 256;

  std::byte* start_ = nullptr;
  std::int64_t used_ = 0;
};

}  // namespace rowpool::detail
