#pragma once

// exp and log from IEEE arithmetic alone. Those of math libraries differ in their last bit, which
// would change what a seed generates. Compile without contraction.

#include <bit>
#include <cstdint>
#include <numbers>

namespace rowpool::detail {

inline constexpr double log_of_two = std::numbers::ln2;

/// For x up to 700. Good to about 13 digits.
inline double exact_exp(double x) {
  if (!(x > -700)) {
    return 0;
  }
  const auto doublings = static_cast<std::int64_t>(x / log_of_two + (x < 0 ? -0.5 : 0.5));
  const double rest = x - static_cast<double>(doublings) * log_of_two;
  double sum = 1;
  for (int term = 12; term > 0; --term) {
    sum = 1 + sum * (rest / term);
  }
  return sum * std::bit_cast<double>((doublings + 1023) << 52);
}

/// For a normal x above 0.
inline double exact_log(double x) {
  // Splits x into a power of two and a factor from 0.71 to 1.41.
  const auto bits = std::bit_cast<std::int64_t>(x);
  const std::int64_t doublings = (bits - std::bit_cast<std::int64_t>(0.707'106'78)) >> 52;
  const auto factor = std::bit_cast<double>(bits - (doublings << 52));
  const double ratio = (factor - 1) / (factor + 1);
  double sum = 0;
  for (int power = 17; power > 0; power -= 2) {
    sum = 1.0 / power + sum * (ratio * ratio);
  }
  return 2 * ratio * sum + static_cast<double>(doublings) * log_of_two;
}

}  // namespace rowpool::detail
