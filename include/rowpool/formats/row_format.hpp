#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <rowpool/core/detail/config.hpp>
#include <rowpool/core/detail/enum_names.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool {

/// How a row's values are stored. docs/row-formats.md gives the bytes.
enum class row_format : std::uint8_t {
  fp32,
  fp16,
  bf16,
  fp8,       ///< FBGEMM's 8-bit float: configurable exponent, no infinity or NaN.
  fp8_e4m3,  ///< OCP E4M3, PyTorch's `float8_e4m3fn`.
  int8,      ///< The integer formats hold unsigned codes: value = scale * code + bias.
  int4,
  int2,
};

/// Where an integer row keeps its scale and bias.
enum class scale_placement : std::uint8_t {
  front,     ///< Before the codes, as in FBGEMM's inference tables.
  back,      ///< After the codes, as in PyTorch's and FBGEMM's fused rows.
  separate,  ///< In arrays of their own.
};

/// The type of an integer row's scale and bias.
enum class scale_type : std::uint8_t { fp16, fp32 };

/// A row format with its details. The defaults are those of FBGEMM's inference tables.
struct row_layout {
  row_format format = row_format::fp32;
  scale_placement scales = scale_placement::front;             ///< Integer formats only.
  rowpool::scale_type scale_type = rowpool::scale_type::fp16;  ///< Integer formats only.
  int exponent_bits = 4;                                       ///< `fp8` only: 1 to 6.
  int exponent_bias = 7;                                       ///< `fp8` only: 0 to 120.
};

/// The layout of PyTorch's quantized embedding bags and of FBGEMM's fused row-wise operators.
ROWPOOL_HOST_DEVICE constexpr row_layout fused_layout(row_format format) {
  return {format, scale_placement::back,
          format == row_format::int8 ? scale_type::fp32 : scale_type::fp16};
}

/// Without any scale or bias.
ROWPOOL_HOST_DEVICE constexpr int bits_per_value(row_format format) {
  switch (format) {
    case row_format::fp32: return 32;
    case row_format::fp16:
    case row_format::bf16: return 16;
    case row_format::int4: return 4;
    case row_format::int2: return 2;
    default: return 8;
  }
}

/// Whether each row has a scale and a bias.
ROWPOOL_HOST_DEVICE constexpr bool has_scales(row_format format) {
  return format == row_format::int8 || format == row_format::int4 || format == row_format::int2;
}

namespace detail {

/// The bytes of one scale, or of one bias.
ROWPOOL_HOST_DEVICE constexpr std::int64_t scale_bytes(const row_layout& layout) {
  return layout.scale_type == scale_type::fp16 ? 2 : 4;
}

ROWPOOL_HOST_DEVICE constexpr bool keeps_scales(const row_layout& layout, scale_placement where) {
  return has_scales(layout.format) && layout.scales == where;
}

ROWPOOL_HOST_DEVICE constexpr std::int64_t code_bytes(row_format format, std::int64_t width) {
  return (width * bits_per_value(format) + 7) >> 3;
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

/// Whether codes, scales and biases mean the same in both, wherever they are kept.
ROWPOOL_HOST_DEVICE constexpr bool same_encoding(const row_layout& a, const row_layout& b) {
  return a.format == b.format && (!has_scales(a.format) || a.scale_type == b.scale_type) &&
         (a.format != row_format::fp8 ||
          (a.exponent_bits == b.exponent_bits && a.exponent_bias == b.exponent_bias));
}

/// Whether a row's bytes are the same in both.
ROWPOOL_HOST_DEVICE constexpr bool same_bytes(const row_layout& a, const row_layout& b) {
  return same_encoding(a, b) && (!has_scales(a.format) || a.scales == b.scales);
}

inline constexpr std::array<std::string_view, 8> format_names = {
    "fp32", "fp16", "bf16", "fp8", "fp8_e4m3", "int8", "int4", "int2"};
inline constexpr std::array<std::string_view, 3> placement_names = {"front", "back", "separate"};
inline constexpr std::array<std::string_view, 2> scale_type_names = {"fp16", "fp32"};

}  // namespace detail

/// The bytes of one row without padding, including a scale and bias that are kept inside it.
ROWPOOL_HOST_DEVICE constexpr std::int64_t row_bytes(const row_layout& layout, std::int64_t width) {
  const bool inside = has_scales(layout.format) && layout.scales != scale_placement::separate;
  return detail::code_bytes(layout.format, width) + (inside ? 2 * detail::scale_bytes(layout) : 0);
}

/// The enumerator's name, such as "int4".
constexpr std::string_view to_string(row_format format) {
  return detail::name_of(format, detail::format_names);
}

/// The inverse of `to_string`.
inline result<row_format> parse_row_format(std::string_view name) {
  return detail::parse_name<row_format>(name, "row format", detail::format_names);
}

}  // namespace rowpool
