#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include <rowpool/core/detail/bits.hpp>

#include "src/support/random/exact_math.hpp"

namespace rowpool::detail {

/// SplitMix64. The standard's distributions differ between libraries, and its engines are slow.
class random_stream {
 public:
  random_stream(std::uint64_t seed, std::uint64_t number) : state_(mix(mix(seed) ^ number)) {}

  /// An independent stream, whatever has been drawn from other branches.
  template <class Number>
  [[nodiscard]] random_stream branch(Number number) const {
    return {state_, static_cast<std::uint64_t>(number)};
  }

  std::uint64_t next() { return mix(std::exchange(state_, state_ + 0x9E37'79B9'7F4A'7C15U)); }

  std::int64_t below(std::int64_t bound) {
    return static_cast<std::int64_t>((__uint128_t{next()} * static_cast<std::uint64_t>(bound)) >>
                                     64);
  }

  /// In [0, 1).
  double unit() { return static_cast<double>(static_cast<std::int64_t>(next() >> 11)) * 0x1p-53; }

  /// In [-1, 1).
  float centred() {
    return static_cast<float>(static_cast<std::int32_t>(next() >> 40)) * 0x1p-23F - 1;
  }

  /// Of mean 1.
  double exponential() { return -exact_log(1 - unit()); }

  /// Two standard normal values, by Marsaglia's polar method.
  std::pair<double, double> normals() {
    while (true) {
      const double x = 2 * unit() - 1;
      const double y = 2 * unit() - 1;
      if (const double square = x * x + y * y; square > 0 && square < 1) {
        const double factor = std::sqrt(-2 * exact_log(square) / square);
        return {x * factor, y * factor};
      }
    }
  }

  template <class T>
  void shuffle(std::span<T> values) {
    for (std::int64_t left = std::ssize(values); left > 1; --left) {
      std::swap(values.data()[left - 1], values.data()[below(left)]);
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace rowpool::detail
