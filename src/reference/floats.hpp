#pragma once

// Binary floats and fields of bits, decoded in double precision.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace rowpool::reference {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct float_format {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  enum { ieee, one_nan, finite } top;

  [[nodiscard]] int bits() const { return 1 + exponent_bits + mantissa_bits; }

  [[nodiscard]] double decode(std::uint32_t code) const {
    const std::uint32_t mantissa = code % (1U << mantissa_bits);
    const std::uint32_t exponent = (code >> mantissa_bits) % (1U << exponent_bits);
    const double sign = ((code >> mantissa_bits) >> exponent_bits) != 0 ? -1 : 1;
    if (exponent + 1 == 1U << exponent_bits) {
      if (top == ieee) {
        return mantissa == 0 ? sign * infinity : not_a_number;
      }
      if (top == one_nan && mantissa + 1 == 1U << mantissa_bits) {
        return not_a_number;
      }
    }
    const std::uint32_t significand = exponent == 0 ? mantissa : mantissa + (1U << mantissa_bits);
    return sign * std::ldexp(significand,
                             std::max<int>(static_cast<int>(exponent), 1) - bias - mantissa_bits);
  }

  /// The largest value that encoding gives.
  [[nodiscard]] double largest() const {
    const std::uint32_t magnitudes = 1U << (bits() - 1);
    return decode(top == one_nan ? magnitudes - 2 : magnitudes - (1U << mantissa_bits) - 1);
  }

  /// The most that rounding to this format moves a value of this magnitude.
  [[nodiscard]] double rounding(double magnitude) const {
    return std::ldexp(std::max(magnitude, std::ldexp(1, 1 - bias)), -mantissa_bits - 1);
  }
};

inline constexpr float_format fp32{8, 23, 127, float_format::ieee};
inline constexpr float_format fp16{5, 10, 15, float_format::ieee};
inline constexpr float_format bf16{8, 7, 127, float_format::ieee};
inline constexpr float_format e4m3{4, 3, 7, float_format::one_nan};

/// Field `position` of a little-endian string of `bits`-bit fields.
inline std::uint32_t field(const std::byte* bytes, std::int64_t position, int bits) {
  std::uint64_t word = 0;
  for (int i = 0; i * 8 < bits; ++i) {
    word |= std::to_integer<std::uint64_t>(bytes[position * bits / 8 + i]) << (8 * i);
  }
  return static_cast<std::uint32_t>((word >> (position * bits % 8)) % (std::uint64_t{1} << bits));
}

inline double signed_byte(std::uint32_t bits) { return bits < 128 ? bits : bits - 256.0; }

}  // namespace rowpool::reference
