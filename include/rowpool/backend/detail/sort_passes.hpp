#pragma once

// The passes before and after a `sort_keys`.

#include <bit>
#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>

namespace rowpool::detail {

/// Whether a sorted key stands for one that was left out.
ROWPOOL_HOST_DEVICE inline bool is_skipped(std::uint64_t key) { return key >> 63 != 0; }

/// Keys outside the range from 0 to `largest` sort after all others.
struct list_keys : for_items {
  index_span keys;
  sort_arrays room;
  std::int64_t largest = int64_max;

  /// Those that need sorting.
  [[nodiscard]] int bits() const {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(largest) + 1));
  }

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    const auto key = static_cast<std::uint64_t>(keys[i]);
    const auto limit = static_cast<std::uint64_t>(largest) + 1;
    room.keys[i] = key < limit ? key : limit | std::uint64_t{1} << 63;
    room.positions[i] = i;
  }
};

/// Numbers the runs of equal keys, but for that of skipped ones.
struct count_runs : for_sums {
  const std::uint64_t* sorted;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t j) const {
    return !is_skipped(sorted[j]) && (j == 0 || sorted[j] != sorted[j - 1]) ? 1 : 0;
  }
};

}  // namespace rowpool::detail
