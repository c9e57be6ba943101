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
inline constexpr std::array<std::string_view, 3> scale_type_names = {"fp16", "fp32", "bf16"};

/// The format of a row of `float`, `float16` or `bfloat16`.
template <class T>
inline constexpr row_format format_of = std::is_same_v<const T, const float>     ? row_format::fp32
                                        : std::is_same_v<const T, const float16> ? row_format::fp16
                                                                                 : row_format::bf16;

template <class T>
inline constexpr scale_type scale_type_of = format_of<T> == row_format::fp32   ? scale_type::fp32
                                            : format_of<T> == row_format::fp16 ? scale_type::fp16
                                                                               : scale_type::bf16;

/// Whether each row has one scale.
ROWPOOL_HOST_DEVICE constexpr bool has_row_scales(row_format format) {
  return listed_formats::is_scaled<scaling::row_and_bias, scaling::row>(format);
}

ROWPOOL_HOST_DEVICE constexpr bool has_biases(row_format format) {
  return listed_formats::is_scaled<scaling::row_and_bias>(format);
}

ROWPOOL_HOST_DEVICE constexpr bool has_blocks(row_format format) {
  return listed_formats::is_scaled<scaling::in_blocks, scaling::beside_blocks>(format);
}

/// Whether a layout says where the scales are.
ROWPOOL_HOST_DEVICE constexpr bool places_scales(row_format format) {
  return listed_formats::is_scaled<scaling::row_and_bias, scaling::row, scaling::beside_blocks>(
      format);
}

ROWPOOL_HOST_DEVICE constexpr bool has_table_scale(row_format format) {
  return format == row_format::nvfp4 || format == row_format::nvfp4_ocp;
}

/// The bytes of one value of a layout's `scale_type`.
ROWPOOL_HOST_DEVICE constexpr std::int64_t scale_bytes(const row_layout& layout) {
  return layout.scale_type == scale_type::fp32 ? 4 : 2;
}

/// The bytes of the scales that a layout places for one row, without any bias.
ROWPOOL_HOST_DEVICE constexpr std::int64_t scale_bytes(const row_layout& layout,
                                                       std::int64_t width) {
  return has_row_scales(layout.format) ? scale_bytes(layout)
                                       : listed_formats::scales_beside(layout.format, width);
}

ROWPOOL_HOST_DEVICE constexpr std::int64_t bias_bytes(const row_layout& layout) {
  return has_biases(layout.format) ? scale_bytes(layout) : 0;
}

ROWPOOL_HOST_DEVICE constexpr std::int64_t scale_and_bias_bytes(const row_layout& layout,
                                                                std::int64_t width) {
  return scale_bytes(layout, width) + bias_bytes(layout);
}

ROWPOOL_HOST_DEVICE constexpr bool keeps_scales(const row_layout& layout, scale_placement where) {
  return places_scales(layout.format) && layout.scales == where;
}

/// The bytes of the scales and bias that lie before or behind a row's codes.
ROWPOOL_HOST_DEVICE constexpr std::int64_t inline_scale_bytes(const row_layout& layout,
                                                              std::int64_t width) {
  return layout.scales != scale_placement::separate ? scale_and_bias_bytes(layout, width) : 0;
}

/// The bytes of `width` values, without the scales that a layout places.
ROWPOOL_HOST_DEVICE constexpr std::int64_t code_bytes(row_format format, std::int64_t width) {
  return listed_formats::code_bytes(format, width);
}

/// Where a row's codes start.
ROWPOOL_HOST_DEVICE constexpr std::int64_t code_offset(const row_layout& layout,
                                                       std::int64_t width) {
  return layout.scales == scale_placement::front ? scale_and_bias_bytes(layout, width) : 0;
}

/// Where the scale of a row that holds its own starts. The bias follows it.
ROWPOOL_HOST_DEVICE constexpr std::int64_t scale_offset(const row_layout& layout,
                                                        std::int64_t width) {
  return keeps_scales(layout, scale_placement::back) ? code_bytes(layout.format, width) : 0;
}

/// Whether codes, scales and biases mean the same in both layouts, wherever they are kept.
ROWPOOL_HOST_DEVICE constexpr bool same_encoding(const row_layout& a, const row_layout& b) {
  return a.format == b.format && (!has_row_scales(a.format) || a.scale_type == b.scale_type) &&
         a.table_scale == b.table_scale &&
         (a.format != row_format::fp8 ||
          (a.exponent_bits == b.exponent_bits && a.exponent_bias == b.exponent_bias));
}

/// Whether a row's bytes are the same in both layouts.
ROWPOOL_HOST_DEVICE constexpr bool same_bytes(const row_layout& a, const row_layout& b) {
  return same_encoding(a, b) && (!places_scales(a.format) || a.scales == b.scales);
}

}  // namespace rowpool::detail
