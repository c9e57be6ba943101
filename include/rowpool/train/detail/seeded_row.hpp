#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::detail {

/// The first values of a row. They are part of the stored format: a store relies on them for every
/// row that it lacks.
inline void seed_row(std::uint64_t seed, float range, int table, std::uint64_t id,
                     std::int64_t first_column, std::span<float> values) {
  const std::uint64_t key = mix(mix(mix(seed) + static_cast<std::uint64_t>(table)) + id) +
                            static_cast<std::uint64_t>(first_column);
  for (std::size_t column = 0; column < values.size(); ++column) {
    const auto steps = static_cast<std::int32_t>(mix(key + column) >> 40) - (1 << 23);
    values[column] = static_cast<float>(steps) * 0x1p-23F * range;
  }
}

/// Within FP16's range, so that every format can hold a seeded row.
inline status check_initial_range(float range) {
  return is_finite(range) && range >= 0 && range <= 1e4F
             ? status{}
             : invalid("initial_range is ", range, "; expected from 0 to 10000");
}

}  // namespace rowpool::detail
