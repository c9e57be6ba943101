#pragma once

#include <atomic>
#include <cstdint>

namespace rowpool {

/// What the lookups of one feature have met. They add to it atomically, so any number may share it.
struct feature_counters {
  std::int64_t bags = 0;
  std::int64_t lookups = 0;  ///< The ids in those bags, of every kind.
  std::int64_t bad = 0;      ///< That name no row, under any bounds policy.
  std::int64_t pruned = 0;   ///< That are `rowpool::pruned`, or for which the remapping has no row.
  std::int64_t missed = 0;   ///< Whose rows a prefetch of tiered tables had to ask the store for.

  bool operator==(const feature_counters&) const = default;
};

/// Reads counters in host memory while lookups may be adding to them.
inline feature_counters read_counters(feature_counters& shared) {
  const auto read = [](std::int64_t& value) {
    return std::atomic_ref(value).load(std::memory_order_relaxed);
  };
  return {read(shared.bags), read(shared.lookups), read(shared.bad), read(shared.pruned),
          read(shared.missed)};
}

}  // namespace rowpool
