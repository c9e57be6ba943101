#pragma once

// What the bounds policies mean, and how kernels describe their faults.

#include <array>
#include <cstdint>
#include <string_view>

#include <rowpool/backend/detail/operands.hpp>
#include <rowpool/backend/faults.hpp>
#include <rowpool/core/detail/bits.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool::detail {

inline constexpr std::array<std::string_view, 5> bounds_names = {"fatal", "skip", "warn", "ignore",
                                                                 "none"};

ROWPOOL_HOST_DEVICE constexpr bool is_lenient(bounds_policy policy) {
  return policy != bounds_policy::fatal && policy != bounds_policy::none;
}

ROWPOOL_HOST_DEVICE constexpr bool counts_faults(bounds_policy policy) {
  return policy == bounds_policy::skip || policy == bounds_policy::warn;
}

ROWPOOL_HOST_DEVICE constexpr bool reads_row_zero(bounds_policy policy) {
  return policy == bounds_policy::warn || policy == bounds_policy::ignore;
}

/// A row that a conversion to `layout` refuses.
ROWPOOL_HOST_DEVICE inline fault_record refused_row(std::int64_t row, bool finite,
                                                    const row_layout& layout) {
  const fault_kind overflow =
      has_row_scales(layout.format) ? fault_kind::scale_overflow : fault_kind::value_overflow;
  return {finite || listed_formats::keeps_non_finite(layout.format) ? overflow
                                                                    : fault_kind::row_not_finite,
          0,
          0,
          row,
          static_cast<std::int64_t>(layout.format),
          static_cast<std::int64_t>(layout.scale_type)};
}

/// `least` is `-int64_max` for an entry that has no lower bound.
ROWPOOL_HOST_DEVICE inline fault_record bad_entry(operand name, std::int64_t position,
                                                  std::int64_t value, std::int64_t least,
                                                  std::int64_t most) {
  return {fault_kind::bad_entry, static_cast<std::int32_t>(name), least, position, value, most};
}

}  // namespace rowpool::detail
