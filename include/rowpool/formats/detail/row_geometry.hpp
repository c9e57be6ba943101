#pragma once

// Where a row keeps its codes, scale and bias, and when two layouts agree.

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <rowpool/core/float16.hpp>
#include <rowpool/formats/row_layout.hpp>
#include <rowpool/formats/traits/list.hpp>

namespace rowpool::detail {

inline constexpr auto format_names = listed_formats::names();
inline constexpr std::array<std::string_view, 3> placement_names = {"front", "back", "separate"};
inline constexpr std::array<std::string_view, 2> scale_type_names = {"fp16", "fp32"};

/// The format of a row of `float`, `float16` or `bfloat16`.
template <class T>
inline constexpr row_format format_of = std::is_same_v<const T, const float>     ? row_format::fp32
                                        : std::is_same_v<const T, const float16> ? row_format::fp16
                                                                                 : row_format::bf16;

/// The bytes of one scale, or of one bias.
ROWPOOL_HOST_DEVICE constexpr std::int64_t scale_bytes(const row_layout& layout) {
  return layout.scale_type == scale_type::fp16 ? 2 : 4;
}

ROWPOOL_HOST_DEVICE constexpr bool keeps_scales(const row_layout& layout, scale_placement where) {
  return listed_formats::has_row_scales(layout.format) && layout.scales == where;
}

/// The bytes of the scale and bias that lie inside a row.
ROWPOOL_HOST_DEVICE constexpr std::int64_t inline_scale_bytes(const row_layout& layout) {
  return listed_formats::has_row_scales(layout.format) && layout.scales != scale_placement::separate
             ? 2 * scale_bytes(layout)
             : 0;
}

/// The bytes of `width` values, without the row's scale and bias.
ROWPOOL_HOST_DEVICE constexpr std::int64_t code_bytes(row_format format, std::int64_t width) {
  return listed_formats::code_bytes(format, width);
}

/// Where a row's codes start.
ROWPOOL_HOST_DEVICE constexpr std::int64_t code_offset(const row_layout& layout) {
  return keeps_scales(layout, scale_placement::front) ? 2 * scale_bytes(layout) : 0;
}

/// Where the scale of a row that holds its own starts. The bias follows it.
ROWPOOL_HOST_DEVICE constexpr std::int64_t scale_offset(const row_layout& layout,
                                                        std::int64_t width) {
  return keeps_scales(layout, scale_placement::back) ? code_bytes(layout.format, width) : 0;
}

/// Whether codes, scales and biases mean the same in both layouts, wherever they are kept.
ROWPOOL_HOST_DEVICE constexpr bool same_encoding(const row_layout& a, const row_layout& b) {
  return a.format == b.format &&
         (!listed_formats::has_row_scales(a.format) || a.scale_type == b.scale_type) &&
         (a.format != row_format::fp8 ||
          (a.exponent_bits == b.exponent_bits && a.exponent_bias == b.exponent_bias));
}

/// Whether a row's bytes are the same in both layouts.
ROWPOOL_HOST_DEVICE constexpr bool same_bytes(const row_layout& a, const row_layout& b) {
  return same_encoding(a, b) && (!listed_formats::has_row_scales(a.format) || a.scales == b.scales);
}

}  // namespace rowpool::detail
