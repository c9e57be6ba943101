#pragma once

// The values that pass between the kernels and a format's codecs.

#include <cstdint>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/detail/minifloat.hpp>
#include <rowpool/formats/row_layout.hpp>

namespace rowpool::detail {

/// What a format's codes are multiplied by.
enum class scaling : std::uint8_t {
  none,
  row_and_bias,   ///< A scale for the row, and then a bias is added.
  row,            ///< A scale for the row.
  in_blocks,      ///< Scales that each block holds.
  beside_blocks,  ///< A byte for each block, which a layout places as it does a row's scale.
};

/// The exponent and special codes of an 8-bit float. This is all that a codec learns at run time,
/// so every codec is handed one. The defaults describe E4M3.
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

/// The range of a format's values. Both members are the bits of FP32 magnitudes, and infinity's if
/// nothing is out of range.
struct value_limit {
  std::uint32_t largest;          ///< The largest that the format holds.
  std::uint32_t largest_fitting;  ///< The largest that encoding rounds and does not clip.

  ROWPOOL_HOST_DEVICE static value_limit none() { return {float_infinity, float_infinity}; }
  ROWPOOL_HOST_DEVICE static value_limit up_to(float value) {
    return {to_bits(value), to_bits(value)};
  }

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

#ifdef __CUDACC__
/// Adds a multiple of the float with these `bits`. Spelled out, so that a caller's -use_fast_math
/// cannot flush a subnormal.
ROWPOOL_DEVICE float fma_keeping_subnormals(float factor, std::uint32_t bits, float sum) {
  float result;
  asm("fma.rn.f32 %0, %1, %2, %3;" : "=f"(result) : "f"(factor), "r"(bits), "f"(sum));
  return result;
}

/// Byte `i` of a word, less `zero`. Converting an integer runs at a quarter of the rate or less. So
/// the byte becomes the lowest of 2^23, whose last place is worth 1, and that is subtracted again.
ROWPOOL_DEVICE float byte_as_float(std::uint32_t word, int i, int zero = 0) {
  constexpr float power = 0x1p23F;
  return __uint_as_float(__byte_perm(word, __float_as_uint(power), 0x7650 + i)) -
         (power + static_cast<float>(zero));
}
#endif

/// How one row's values map to integer codes: code = round((value - bias) * inverse).
struct row_scaling {
  float scale;
  float bias;
  float inverse;
};

}  // namespace rowpool::detail
