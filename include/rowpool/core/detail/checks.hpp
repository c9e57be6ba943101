#pragma once

// Checks of arrays that do not read them, since they may be on a device.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/index_span.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::detail {

/// Checks `size` elements of `element_bytes` each, without reading them.
inline status check_array(std::string_view name, const void* data, std::int64_t size,
                          int element_bytes) {
  if (size < 0 || size > int64_max / 8) {
    return invalid(name, " has ", size, " entries; expected from 0 to ", int64_max / 8);
  }
  if (size > 0 && data == nullptr) {
    return invalid(name, " is null but has ", size, " entries");
  }
  if (!is_aligned(data, static_cast<std::size_t>(element_bytes))) {
    return invalid(name, " is not aligned to its ", element_bytes, "-byte elements");
  }
  return {};
}

inline status check_array(std::string_view name, const index_span& values) {
  return check_array(name, values.data(), values.size(), values.element_bytes());
}

enum class access { read, write };

/// Checks `rows` items of `item_bytes`. They may run backwards, or be one item if only read.
inline status check_stride(std::string_view name, std::int64_t stride, std::int64_t item_bytes,
                           std::int64_t rows, access use) {
  const bool shared = stride == 0 && use == access::read;
  if (rows > 1 && magnitude(stride) < item_bytes && !shared) {
    return invalid("the ", name, " stride is ", stride, " bytes; expected at least ", item_bytes);
  }
  if (!product_fits(rows, magnitude(stride))) {
    return invalid(rows, " rows with a ", name, " stride of ", stride,
                   " bytes exceed the address space");
  }
  return {};
}

}  // namespace rowpool::detail
