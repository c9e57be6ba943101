#pragma once

// The bookkeeping of a 32-way set-associative cache: which key each slot holds. The rows themselves
// are the caller's, with slot i in row i. <rowpool/cache/primitives.hpp> has the calls.

#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/cache/detail/ways.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::cache {

/// The slots in a set.
inline constexpr int ways = detail::ways_a_set;

/// Keys and slots are 0 or more. Calls pass over negative ones, and write this for "none".
inline constexpr int none = -1;

/// The keys of one feature's table: index i has key `first + i`. A negative `first` is a table that
/// is not cached.
struct key_range {
  std::int64_t first = 0;
  std::int64_t rows = 0;
};

/// Which row a miss replaces.
enum class policy : std::uint8_t {
  lru,        ///< A miss replaces the row that was used longest ago.
  frequency,  ///< A miss replaces the least used row, if it has lately been used more itself.
};

/// Totals over all calls of `populate`.
struct statistics {
  std::int64_t batches = 0;
  std::int64_t requested = 0;      ///< Keys, with their repeats.
  std::int64_t distinct = 0;       ///< Keys, once a batch.
  std::int64_t misses = 0;         ///< Distinct keys that were not cached.
  std::int64_t conflicts = 0;      ///< The misses that got no way.
  std::int64_t dirty_victims = 0;  ///< Replaced rows that had to be saved.
};

/// A view of a directory in memory that the caller owns. Trivially copyable. Calls that change one
/// must not run at the same time as any other on it.
struct directory : detail::way_arrays {
  std::int32_t sets = 0;
  cache::policy policy = cache::policy::lru;
  cache::statistics* statistics = nullptr;  ///< In the directory's memory; it may be reset.

  /// The rows that the cache holds.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int32_t slots() const { return sets * ways; }
};

/// The bytes that `place_directory` needs: 18 for each row, and 16 more with `policy::frequency`.
ROWPOOL_COMPILED result<std::int64_t> directory_bytes(std::int64_t rows, policy replacing);

/// Views `memory` as the directory of `rows` slots, rounded up to whole sets, and writes nothing.
/// Memory that is all zeros is an empty cache.
ROWPOOL_COMPILED result<directory> place_directory(std::span<std::byte> memory, std::int64_t rows,
                                                   policy replacing);

}  // namespace rowpool::cache

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/cache/detail/directory.ipp>
#endif
