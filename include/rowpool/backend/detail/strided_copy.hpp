#pragma once

#include <cstddef>
#include <cstdint>

namespace rowpool::detail {

/// Copies `rows` rows of `bytes` each. Strides are in bytes.
struct strided_copy {
  std::byte* to;
  std::int64_t to_stride;
  const std::byte* from;
  std::int64_t from_stride;
  std::int64_t rows;
  std::int64_t bytes;
};

}  // namespace rowpool::detail
