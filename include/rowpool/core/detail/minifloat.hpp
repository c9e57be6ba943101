#pragma once

#include <cstdint>

#include <rowpool/core/detail/bits.hpp>

namespace rowpool::detail {

/// The magnitudes of a binary float narrower than FP32, subnormals included. Signs, infinities and
/// NaN are left to the formats built on it. No step makes an FP32 subnormal, which is slow on some
/// processors and is flushed to zero in some programs.
struct minifloat {
  int mantissa_bits;
  int exponent_bias;

  /// How far a code's mantissa lies below FP32's.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr int shift() const { return 23 - mantissa_bits; }

  /// What to add to a shifted code to give it FP32's exponent bias.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::uint32_t rebias() const {
    return static_cast<std::uint32_t>(127 - exponent_bias) << 23;
  }

  /// The FP32 bits of the smallest normal value.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::uint32_t smallest_normal() const {
    return rebias() + (1U << 23);
  }

  /// The FP32 bits of the power of two whose last place is one subnormal step: adding it rounds.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::uint32_t subnormal_rounder() const {
    return smallest_normal() + (static_cast<std::uint32_t>(shift()) << 23);
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE float decode(std::uint32_t code) const {
    const float normal = from_bits((code << shift()) + rebias());
    // A subnormal code read as a normal one gains a leading 1 and loses a factor of two.
    const float subnormal = 2 * normal - from_bits(smallest_normal());
    return subnormal < normal ? subnormal : normal;
  }

  /// Rounds to nearest even. `magnitude` is the FP32 bits of a value within the format's range.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t encode(std::uint32_t magnitude) const {
    if (magnitude < smallest_normal()) {
      return to_bits(from_bits(magnitude) + from_bits(subnormal_rounder())) - subnormal_rounder();
    }
    const std::uint32_t odd = (magnitude >> shift()) & 1U;
    return (magnitude - rebias() + (1U << (shift() - 1)) - 1 + odd) >> shift();
  }
};

}  // namespace rowpool::detail
