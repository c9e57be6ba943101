#pragma once

#include <cstddef>
#include <cstdint>

#include <rowpool/core/detail/config.hpp>

namespace rowpool::detail {

/// A checked matrix of any type. Sizes are in bytes.
struct byte_rows {
  std::byte* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  std::int64_t stride = 0;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::byte* row(std::int64_t r) const {
    return data + r * stride;
  }
  [[nodiscard]] std::int64_t total() const { return rows * bytes; }
};

}  // namespace rowpool::detail
