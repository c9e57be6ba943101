#pragma once

// The row formats, one value at a time. Every back end's kernels agree with these definitions.

#include <cmath>
#include <cstddef>
#include <cstdint>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/detail/minifloat.hpp>
#include <rowpool/core/float16.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool::detail {

/// Either 8-bit float format.
struct fp8_format {
  minifloat magnitudes{3, 7};
  std::uint32_t largest_code = 0x7E;  ///< Encoding saturates here.
  std::uint32_t nan_code = 0x7F;      ///< Above any magnitude if the format has no NaN.

  [[nodiscard]] ROWPOOL_HOST_DEVICE float decode(std::uint32_t byte) const {
    const std::uint32_t code = byte & 0x7FU;
    const std::uint32_t magnitude =
        code == nan_code ? float_quiet_nan : to_bits(magnitudes.decode(code));
    return from_bits(((byte & 0x80U) << 24) | magnitude);
  }

  /// The FP32 bits of the largest value that encoding gives.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t largest() const {
    return to_bits(magnitudes.decode(largest_code));
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t encode(float value) const {
    const std::uint32_t magnitude = to_bits(value) & ~float_sign;
    const std::uint32_t code = magnitude < largest() ? magnitudes.encode(magnitude) : largest_code;
    return ((to_bits(value) & float_sign) >> 24) | code;
  }
};

ROWPOOL_HOST_DEVICE constexpr fp8_format fp8_format_of(const row_layout& layout) {
  if (layout.format != row_format::fp8) {
    return {};
  }
  // FBGEMM decodes the top exponent as an ordinary one, but never encodes to it.
  const int mantissa_bits = 7 - layout.exponent_bits;
  return {{mantissa_bits, layout.exponent_bias}, 0x7FU - (1U << mantissa_bits), 0x80};
}

/// Whether the format has room for infinity and NaN, so that a lookup can write any result in it.
ROWPOOL_HOST_DEVICE constexpr bool takes_any_value(row_format format) {
  return bits_per_value(format) >= 16;
}

/// The range of a float format that is narrower than FP32. Both members are the bits of FP32
/// values.
struct value_limit {
  std::uint32_t largest;          ///< That the format holds.
  std::uint32_t largest_fitting;  ///< That encoding only rounds, and does not clip.

  /// NaN and infinity are not clipped: a format keeps them or refuses them.
  [[nodiscard]] ROWPOOL_HOST_DEVICE bool clips(float value) const {
    const std::uint32_t magnitude = to_bits(value) & ~float_sign;
    return magnitude > largest_fitting && magnitude < float_infinity;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE float saturate(float value) const {
    const std::uint32_t magnitude = to_bits(value) & ~float_sign;
    return from_bits(magnitude > largest && magnitude < float_infinity
                         ? (to_bits(value) & float_sign) | largest
                         : to_bits(value));
  }
};

/// For any other format, nothing is beyond the limit.
ROWPOOL_HOST_DEVICE inline value_limit limit_of(const row_layout& layout) {
  if (layout.format == row_format::fp8 || layout.format == row_format::fp8_e4m3) {
    const fp8_format fp8 = fp8_format_of(layout);
    const float largest = from_bits(fp8.largest());
    return {to_bits(largest),
            to_bits(largest + (largest - fp8.magnitudes.decode(fp8.largest_code - 1)) / 2)};
  }
  return layout.format == row_format::fp16   ? value_limit{0x477F'E000, 0x477F'EFFF}
         : layout.format == row_format::bf16 ? value_limit{0x7F7F'0000, 0x7F7F'7FFF}
                                             : value_limit{float_infinity, float_infinity};
}

/// The largest code of an integer format.
ROWPOOL_HOST_DEVICE constexpr std::uint32_t top_code(row_format format) {
  return (1U << bits_per_value(format)) - 1;
}

/// The value in `column`, or for an integer format its code.
template <row_format Format>
ROWPOOL_HOST_DEVICE inline float decode_value(const std::byte* codes, std::int64_t column,
                                              const fp8_format& fp8) {
  if constexpr (Format == row_format::fp32) {
    return load<float>(codes + 4 * column);
  } else if constexpr (Format == row_format::fp16) {
    return static_cast<float>(load<float16>(codes + 2 * column));
  } else if constexpr (Format == row_format::bf16) {
    return static_cast<float>(load<bfloat16>(codes + 2 * column));
  } else if constexpr (has_scales(Format)) {
    const std::int64_t bit = column * bits_per_value(Format);
    const auto byte = static_cast<std::uint32_t>(codes[bit >> 3]);
    return static_cast<float>(static_cast<int>((byte >> (bit & 7)) & top_code(Format)));
  } else {
    return fp8.decode(static_cast<std::uint32_t>(codes[column]));
  }
}

ROWPOOL_HOST_DEVICE inline float load_scale(const void* from, scale_type type) {
  return type == scale_type::fp16 ? static_cast<float>(load<float16>(from)) : load<float>(from);
}

ROWPOOL_HOST_DEVICE inline void store_scale(void* to, scale_type type, float value) {
  if (type == scale_type::fp16) {
    store(to, float16(value));
  } else {
    store(to, value);
  }
}

/// The least and greatest values of a row.
struct value_range {
  float low;
  float high;
  bool finite;  ///< If not, `low` and `high` mean nothing.

  ROWPOOL_HOST_DEVICE void include(const value_range& other) {
    low = other.low < low ? other.low : low;
    high = other.high > high ? other.high : high;
    finite = finite && other.finite;
  }
};

/// How one row's values map to integer codes: code = round((value - bias) * inverse).
struct row_scaling {
  float scale;
  float bias;
  float inverse;
};

ROWPOOL_HOST_DEVICE inline float as_stored(float value, scale_type type) {
  return type == scale_type::fp16 ? static_cast<float>(float16(value)) : value;
}

/// FBGEMM's formulas, step for step, so that the bytes match.
ROWPOOL_HOST_DEVICE inline row_scaling scaling_of(const row_layout& layout,
                                                  const value_range& range) {
  // Adding zero turns -0 into +0: which of the two a minimum finds depends on the vector width.
  const float low = range.low + 0.0F;
  const float high = range.high + 0.0F;
  if (layout.format == row_format::int8) {
    const float span = high - low;
    return {span / 255.0F, low, 255.0F / (span + 1e-8F)};
  }
  const float bias = as_stored(low, layout.scale_type);
  const float scale =
      as_stored((high - bias) / static_cast<float>(top_code(layout.format)), layout.scale_type);
  const float inverse = 1.0F / scale;
  return is_finite(inverse) ? row_scaling{scale, bias, inverse} : row_scaling{1.0F, bias, 1.0F};
}

/// Whether the scale and the bias survive being stored.
ROWPOOL_HOST_DEVICE inline bool fits(const row_scaling& scaling, scale_type type) {
  // The least magnitudes that round to infinity.
  const std::uint32_t limit = type == scale_type::fp16 ? to_bits(65520.0F) : float_infinity;
  return (to_bits(scaling.scale) & ~float_sign) < limit &&
         (to_bits(scaling.bias) & ~float_sign) < limit;
}

/// Whether a row with this range can be encoded; if it has scales, `scaling` says how.
ROWPOOL_HOST_DEVICE inline bool choose_scaling(const row_layout& layout, const value_range& range,
                                               row_scaling& scaling) {
  if (!range.finite || !has_scales(layout.format)) {
    const value_limit limit = limit_of(layout);
    return range.finite && !limit.clips(range.low) && !limit.clips(range.high);
  }
  scaling = scaling_of(layout, range);
  return fits(scaling, layout.scale_type);
}

ROWPOOL_HOST_DEVICE inline std::uint32_t integer_code(float value, const row_scaling& scaling,
                                                      std::uint32_t top) {
  const float steps = (value - scaling.bias) * scaling.inverse;
  const auto highest = static_cast<float>(top);
  return static_cast<std::uint32_t>(rintf(steps > 0 ? (steps < highest ? steps : highest) : 0));
}

/// Encodes columns `first` to `width` of a row. `first` must start a byte; spare bits become zero.
template <row_format Format>
ROWPOOL_HOST_DEVICE inline void encode_values(const float* values, std::int64_t first,
                                              std::int64_t width, const row_scaling& scaling,
                                              const fp8_format& fp8, std::byte* codes) {
  [[maybe_unused]] std::uint32_t pending = 0;
  for (std::int64_t column = first; column < width; ++column) {
    const float value = values[column];
    if constexpr (Format == row_format::fp32) {
      store(codes + 4 * column, value);
    } else if constexpr (Format == row_format::fp16) {
      store(codes + 2 * column, float16(value));
    } else if constexpr (Format == row_format::bf16) {
      store(codes + 2 * column, bfloat16(value));
    } else if constexpr (has_scales(Format)) {
      const std::int64_t bit = column * bits_per_value(Format);
      pending = (bit & 7) == 0 ? 0 : pending;
      pending |= integer_code(value, scaling, top_code(Format)) << (bit & 7);
      codes[bit >> 3] = static_cast<std::byte>(pending);
    } else {
      codes[column] = static_cast<std::byte>(fp8.encode(value));
    }
  }
}

/// The greater of two values, or NaN if either is one.
ROWPOOL_HOST_DEVICE inline float max_or_nan(float so_far, float next) {
  return next > so_far || is_nan(next) ? next : so_far;
}

}  // namespace rowpool::detail
