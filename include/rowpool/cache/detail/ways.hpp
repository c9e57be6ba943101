#pragma once

// How a directory lies in its memory.

#include <array>
#include <cstdint>
#include <string_view>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/detail/config.hpp>

namespace rowpool::cache::detail {

using namespace rowpool::detail;

inline constexpr int ways_a_set = 32;

/// All zeros is an empty way.
struct way {
  std::int64_t key;
  std::uint32_t stamp;  ///< The last batch that used it, modulo 2^32.
  std::uint16_t locks;
  std::uint8_t uses;
  bool dirty;
};

/// Some bits of each way's hash, so that a search reads one cache line. 0 marks an empty way.
struct alignas(64) digests {
  std::uint16_t of[ways_a_set];
};

/// A count-min sketch of the keys that a set does not hold.
struct history {
  static constexpr std::uint32_t size = 508;

  std::uint8_t uses[size];
  std::uint32_t misses;  ///< Since the counts were last halved.
};

struct way_arrays {
  detail::digests* digests = nullptr;
  way* entries = nullptr;
  history* histories = nullptr;
};

/// What the library's own caches need of `populate`.
struct key_rules {
  bool takes_negative = false;            ///< Whether every key but `none` is one.
  const std::uint16_t* spaces = nullptr;  ///< Of each key, if they are not all 0.
  bool keeps_time =
      false;  ///< Whether the time is the count of batches, which a graph's replay moves on.
};

/// Half of all slot numbers, which leaves the rest for a scratch pad.
inline constexpr std::int64_t most_slots = std::int64_t{1} << 30;

inline constexpr std::array<std::string_view, 2> policy_names = {"lru", "frequency"};

}  // namespace rowpool::cache::detail
