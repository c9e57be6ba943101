#pragma once

#include <cstdint>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/detail/bits.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool::detail {

/// Zeroed memory for a table, whose shape an error names.
inline result<shared_bytes> allocate_rows(const device& on, std::int64_t rows, std::int64_t width,
                                          const row_layout& layout, std::int64_t bytes,
                                          bool huge_pages) {
  const status allowed = on.check_can_wait("making a table");
  result<shared_bytes> memory =
      allowed
          ? on.allocate(to_size(bytes), huge_pages ? allocation::zeroed_huge : allocation::zeroed)
          : allowed;
  ROWPOOL_TRY(
      about(memory.status(), "a table of ", rows, " x ", width, " ", to_string(layout.format)));
  return memory;
}

}  // namespace rowpool::detail
