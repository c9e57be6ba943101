#pragma once

#include <cstdint>

#include <rowpool/core/detail/minifloat.hpp>

namespace rowpool {

/// An IEEE half-precision value, for storage. Has the layout of `__half` and `_Float16`.
struct float16 {
  std::uint16_t bits;

  float16() = default;

  /// Rounds to nearest even, and keeps infinities and NaN.
  ROWPOOL_HOST_DEVICE explicit float16(float value) {
#if defined(__CUDA_ARCH__)
    // Through a word, since ptxas 13.0 turns a byte store of the conversion's own register into a
    // store of the value as an integer.
    std::uint32_t twice;
    asm("{ .reg .b16 h; cvt.rn.f16.f32 h, %1; mov.b32 %0, {h, h}; }" : "=r"(twice) : "f"(value));
    bits = static_cast<std::uint16_t>(twice);
#else
    const std::uint32_t magnitude = detail::to_bits(value) & ~detail::float_sign;
    const std::uint32_t sign = (detail::to_bits(value) & detail::float_sign) >> 16;
    std::uint32_t code = infinity_code;
    if (magnitude > detail::float_infinity) {
      code = quiet_nan_code | ((magnitude >> 13) & 0x3FFU);
    } else if (magnitude < overflow_magnitude) {
      code = format().encode(magnitude);
    }
    bits = static_cast<std::uint16_t>(sign | code);
#endif
  }

  /// Exact.
  ROWPOOL_HOST_DEVICE explicit operator float() const {
#if defined(__CUDA_ARCH__)
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const std::uint32_t code = bits & 0x7FFFU;
    const std::uint32_t magnitude = code >= infinity_code ? detail::float_infinity | (code << 13)
                                                          : detail::to_bits(format().decode(code));
    return detail::from_bits(((bits & 0x8000U) << 16) | magnitude);
#endif
  }

 private:
  static constexpr std::uint32_t infinity_code = 0x7C00;
  static constexpr std::uint32_t quiet_nan_code = 0x7E00;
  static constexpr std::uint32_t overflow_magnitude = 0x4780'0000;  // 65536
  ROWPOOL_HOST_DEVICE static constexpr detail::minifloat format() { return {10, 15}; }
};

/// A brain float, the upper half of an FP32 value, for storage.
struct bfloat16 {
  std::uint16_t bits;

  bfloat16() = default;

  /// Rounds to nearest even, and keeps infinities and NaN.
  ROWPOOL_HOST_DEVICE explicit bfloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    // Through a word, as in `float16`.
    std::uint32_t twice;
    asm("{ .reg .b16 h; cvt.rn.bf16.f32 h, %1; mov.b32 %0, {h, h}; }" : "=r"(twice) : "f"(value));
    bits = static_cast<std::uint16_t>(twice);
#else
    const std::uint32_t wide = detail::to_bits(value);
    const std::uint32_t rounded = detail::is_nan(value) ? wide | detail::float_quiet_nan
                                                        : wide + 0x7FFFU + ((wide >> 16) & 1U);
    bits = static_cast<std::uint16_t>(rounded >> 16);
#endif
  }

  /// Exact.
  ROWPOOL_HOST_DEVICE explicit operator float() const {
    return detail::from_bits(static_cast<std::uint32_t>(bits) << 16);
  }
};

}  // namespace rowpool
