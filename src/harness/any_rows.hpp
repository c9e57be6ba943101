#pragma once

// Rows in any format, also in one that cannot be written.

#include <cstddef>
#include <cstdint>

#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/tables/quantize.hpp>

#include "src/support/random/stream.hpp"

namespace rowpool::bench {

/// Random codes, with scales that keep the values within a few units.
inline void draw_row(const mutable_table_view& to, std::int64_t row,
                     detail::random_stream& random) {
  using enum row_format;
  const row_format format = to.layout.format;
  std::byte* codes = to.codes(row);
  const std::int64_t bytes = detail::code_bytes(format, to.width);
  for (std::int64_t i = 0; i < bytes; ++i) {
    const std::int64_t code = random.below(256);
    codes[i] = static_cast<std::byte>(format == fp8_scaled && code % 128 == 127 ? 0 : code);
  }
  const auto small = [&](float unit) {
    return unit * static_cast<float>(1 + random.below(15)) / 8;
  };
  if (detail::has_row_scales(format)) {
    const float scale = small(0x1p-8F);
    to.layout.scale_type == scale_type::bf16
        ? detail::store(to.scale(row), bfloat16(scale))
        : detail::store_scale(to.scale(row), to.layout.scale_type, scale);
    return;
  }
  const std::int64_t block_bytes = detail::code_bytes(format, block_width(format));
  for (std::int64_t number = 0; number < bytes / block_bytes; ++number) {
    std::byte* block = codes + number * block_bytes;
    if (has_scales(format)) {
      to.scale(row)[number] =
          static_cast<std::byte>((format == mxfp4_ocp ? 122 : 0x1C) + random.below(4));
    } else if (format == q6_k) {
      detail::store(block + block_bytes - 2, float16(small(0x1p-12F)));
    } else {
      detail::store(block, float16(small(0x1p-10F)));
      detail::store(block + 2, float16(small(0x1p-6F)));
    }
  }
}

/// Encodes FP32 rows. In a read-only format, each row is instead drawn with its values as the seed.
inline status encode_or_draw(const any_executor& exec, const table_view& values,
                             const mutable_table_view& to, const quantize_options& options = {}) {
  if (is_writable(to.layout.format)) {
    return quantize_into(exec, values, to, options);
  }
  for (std::int64_t row = 0; row < to.rows; ++row) {
    std::uint64_t seed = 0;
    for (std::int64_t column = 0; column < values.width; ++column) {
      seed = detail::mix(seed ^ detail::load<std::uint32_t>(values.row(row) + 4 * column));
    }
    detail::random_stream random(seed, 0);
    draw_row(to, row, random);
  }
  return {};
}

}  // namespace rowpool::bench
