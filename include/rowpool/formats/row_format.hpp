#pragma once

// The sizes and names of the row formats. Any thread may call these functions, and so may a CUDA
// kernel, except for the two that deal in text.

#include <cstdint>
#include <string_view>

#include <rowpool/core/detail/enum_names.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/formats/detail/row_geometry.hpp>
#include <rowpool/formats/row_layout.hpp>

namespace rowpool {

/// The layout in which PyTorch's quantized embedding bags and FBGEMM's fused row-wise operators
/// keep `format`: the scale and bias follow the codes, as FP32 for `int8` and otherwise as FP16.
ROWPOOL_HOST_DEVICE constexpr row_layout fused_layout(row_format format) {
  return {format, scale_placement::back,
          format == row_format::int8 ? scale_type::fp32 : scale_type::fp16};
}

/// The bits that `format` spends on one value, not counting scales or biases.
ROWPOOL_HOST_DEVICE constexpr int bits_per_value(row_format format) {
  return detail::listed_formats::bits(format);
}

/// Whether rows of `format` have scales beside their codes, which a `row_layout` places. The scales
/// inside GGUF's blocks do not count.
ROWPOOL_HOST_DEVICE constexpr bool has_scales(row_format format) {
  return detail::places_scales(format);
}

/// What the width of a table in `format` must be a multiple of.
ROWPOOL_HOST_DEVICE constexpr int block_width(row_format format) {
  return detail::has_blocks(format) ? detail::listed_formats::block_values(format) : 1;
}

/// Whether other formats can be converted to `format`.
ROWPOOL_HOST_DEVICE constexpr bool is_writable(row_format format) {
  return !detail::listed_formats::is_read_only(format);
}

/// The bytes of one row of `width` values, without padding. Scales and a bias count unless
/// `layout` keeps them separately. The arguments are not checked.
ROWPOOL_HOST_DEVICE constexpr std::int64_t row_bytes(const row_layout& layout, std::int64_t width) {
  return detail::code_bytes(layout.format, width) + detail::inline_scale_bytes(layout, width);
}

/// The name of the enumerator, such as "int4", or "unknown". The text is never freed.
constexpr std::string_view to_string(row_format format) {
  return detail::name_of(format, detail::format_names);
}

/// The format that `to_string` calls `name`. Any other text gives `errc::invalid_argument`, with a
/// message that lists the names.
inline result<row_format> parse_row_format(std::string_view name) {
  return detail::parse_name<row_format>(name, "row format", detail::format_names);
}

}  // namespace rowpool
