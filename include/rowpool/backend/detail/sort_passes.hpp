#pragma once

// The passes before and after a `sort_keys`.

#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>

namespace rowpool::detail {

/// What negative keys sort as: above all others, and different from them in as few bits as can be.
inline constexpr std::uint64_t skipped_key = std::uint64_t{1} << 63;

struct list_keys : for_items {
  index_span keys;
  sort_arrays room;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    room.keys[i] = keys[i] < 0 ? skipped_key : static_cast<std::uint64_t>(keys[i]);
    room.positions[i] = i;
  }
};

/// Numbers the runs of equal keys, but for that of `skipped`.
struct count_runs : for_sums {
  const std::uint64_t* sorted;
  std::uint64_t skipped = skipped_key;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t j) const {
    return sorted[j] != skipped && (j == 0 || sorted[j] != sorted[j - 1]) ? 1 : 0;
  }
};

}  // namespace rowpool::detail
