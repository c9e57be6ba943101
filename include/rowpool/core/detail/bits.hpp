#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include <rowpool/core/detail/config.hpp>

namespace rowpool::detail {

inline constexpr std::int64_t int64_max = std::numeric_limits<std::int64_t>::max();

/// Reads a T at any alignment.
template <class T>
ROWPOOL_HOST_DEVICE inline T load(const void* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

/// Writes a T at any alignment.
template <class T>
ROWPOOL_HOST_DEVICE inline void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

ROWPOOL_HOST_DEVICE inline std::uint32_t to_bits(float value) {
  return load<std::uint32_t>(&value);
}
ROWPOOL_HOST_DEVICE inline float from_bits(std::uint32_t bits) { return load<float>(&bits); }

inline constexpr std::uint32_t float_sign = 0x8000'0000;
inline constexpr std::uint32_t float_infinity = 0x7F80'0000;
inline constexpr std::uint32_t float_quiet_nan = 0x7FC0'0000;

// These test bits, so that they still work in a caller's -ffast-math build.
ROWPOOL_HOST_DEVICE inline bool is_finite(float value) {
  return (to_bits(value) & float_infinity) != float_infinity;
}
ROWPOOL_HOST_DEVICE inline bool is_nan(float value) {
  return (to_bits(value) & ~float_sign) > float_infinity;
}

ROWPOOL_HOST_DEVICE constexpr std::int64_t ceil_div(std::int64_t n, std::int64_t divisor) {
  return n / divisor + (n % divisor != 0 ? 1 : 0);
}

ROWPOOL_HOST_DEVICE constexpr std::int64_t round_up(std::int64_t n, std::int64_t multiple) {
  return ceil_div(n, multiple) * multiple;
}

/// As std::clamp, which is no device function.
template <class T>
ROWPOOL_HOST_DEVICE constexpr T clamp(T value, std::type_identity_t<T> low,
                                      std::type_identity_t<T> high) {
  return value < low ? low : (value > high ? high : value);
}

/// The last of 0 to `count` - 1 whose `start` is at most `item`, or 0.
ROWPOOL_ANY_CALLER
template <class Start>
ROWPOOL_HOST_DEVICE std::int64_t last_at_most(std::int64_t count, std::int64_t item,
                                              const Start& start) {
  std::int64_t low = 0;
  ROWPOOL_ROLLED
  while (count > 1) {
    const std::int64_t half = count / 2;
    low += start(low + half) <= item ? half : 0;
    count -= half;
  }
  return low;
}

/// MurmurHash3's 64-bit finalizer.
ROWPOOL_HOST_DEVICE constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 33)) * 0xFF51'AFD7'ED55'8CCDU;
  bits = (bits ^ (bits >> 33)) * 0xC4CE'B9FE'1A85'EC53U;
  return bits ^ (bits >> 33);
}

/// SplitMix64's step. Stored tables depend on it, so it can never change.
ROWPOOL_HOST_DEVICE constexpr std::uint64_t mix(std::uint64_t bits) {
  bits += 0x9E37'79B9'7F4A'7C15U;
  bits = (bits ^ (bits >> 30)) * 0xBF58'476D'1CE4'E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D0'49BB'1331'11EBU;
  return bits ^ (bits >> 31);
}

constexpr std::size_t to_size(std::int64_t count) { return static_cast<std::size_t>(count); }

/// Whether `value` is from 0 up to, and not at, a `limit` that is not negative.
ROWPOOL_HOST_DEVICE constexpr bool is_below(std::int64_t value, std::int64_t limit) {
  return static_cast<std::uint64_t>(value) < static_cast<std::uint64_t>(limit);
}

/// Whether a * b fits in 63 bits, for sizes that are not negative.
constexpr bool product_fits(std::int64_t a, std::int64_t b) {
  // The first test spares the division for all ordinary sizes.
  return ((a | b) >> 31) == 0 || b == 0 || a <= int64_max / b;
}

/// |n|, saturating, so that a hostile stride cannot overflow.
constexpr std::int64_t magnitude(std::int64_t n) {
  return n >= 0 ? n : (n < -int64_max ? int64_max : -n);
}

ROWPOOL_HOST_DEVICE inline bool is_aligned(const void* pointer, std::size_t alignment) {
  return (reinterpret_cast<std::uintptr_t>(pointer) & (alignment - 1)) == 0;
}

}  // namespace rowpool::detail
