#pragma once

// Decodes and encodes single values of any listed format, on the host or a device. Every back end's
// kernels agree with these results.

#include <cstddef>
#include <cstdint>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/float16.hpp>
#include <rowpool/formats/row_format.hpp>
#include <rowpool/formats/table_view.hpp>

namespace rowpool::detail {

/// Whether the format has room for infinity and NaN, so that a lookup can write any result in it.
ROWPOOL_HOST_DEVICE constexpr bool takes_any_value(row_format format) {
  return listed_formats::keeps_non_finite(format);
}

ROWPOOL_HOST_DEVICE inline value_limit limit_of(const row_layout& layout) {
  return listed_formats::visit(layout.format, value_limit{},
                               [&](auto traits) { return decltype(traits)::limit(layout); });
}

ROWPOOL_HOST_DEVICE inline float load_scale(const void* from, scale_type type) {
  return type == scale_type::fp32   ? load<float>(from)
         : type == scale_type::fp16 ? static_cast<float>(load<float16>(from))
                                    : static_cast<float>(load<bfloat16>(from));
}

ROWPOOL_HOST_DEVICE inline void store_scale(void* to, scale_type type, float value) {
  if (type == scale_type::fp16) {
    store(to, float16(value));
  } else {
    store(to, value);
  }
}

/// One value of a stored row, with the row's scale and bias applied.
ROWPOOL_HOST_DEVICE inline float decode_value(const table_view& table, std::int64_t row,
                                              std::int64_t column) {
  const std::byte* codes = table.codes(row);
  return listed_formats::visit(table.layout.format, 0.0F, [&]<class Traits>(Traits /*traits*/) {
    if constexpr (block_format<Traits>) {
      const auto place = static_cast<unsigned>(column);
      return piece_decoder<Traits>({codes, table.scale(row)}, place / piece_values,
                                   table.layout.table_scale)[place % piece_values];
    } else {
      float value = Traits::decode(codes, column, fp8_format_of(table.layout));
      if constexpr (has_row_scales(Traits::format)) {
        value *= load_scale(table.scale(row), table.layout.scale_type);
      }
      if constexpr (has_biases(Traits::format)) {
        value += load_scale(table.bias(row), table.layout.scale_type);
      }
      return value;
    }
  });
}

/// Whether the scale and the bias survive being stored.
ROWPOOL_HOST_DEVICE inline bool fits(const row_scaling& scaling, scale_type type) {
  // The least magnitudes that round to infinity.
  const std::uint32_t limit = type == scale_type::fp16 ? to_bits(65520.0F) : float_infinity;
  return (to_bits(scaling.scale) & ~float_sign) < limit &&
         (to_bits(scaling.bias) & ~float_sign) < limit;
}

/// Whether a row with this range can be encoded; if it has scales, `scaling` says how.
template <class Traits>
ROWPOOL_HOST_DEVICE bool choose_scaling(const row_layout& layout, const value_range& range,
                                        row_scaling& scaling) {
  if (!range.finite || !Traits::writable) {
    return false;
  }
  if constexpr (has_row_scales(Traits::format) && Traits::writable) {
    scaling = Traits::scaling_of(range, layout.scale_type);
    return fits(scaling, layout.scale_type);
  } else {
    const value_limit limit = Traits::limit(layout);
    return !limit.clips(range.low) && !limit.clips(range.high);
  }
}

/// The greater of two values, or NaN if either is one.
ROWPOOL_HOST_DEVICE inline float max_or_nan(float so_far, float next) {
  return next > so_far || is_nan(next) ? next : so_far;
}

}  // namespace rowpool::detail
