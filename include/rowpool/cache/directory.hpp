#pragma once

// The bookkeeping of a 32-way set-associative cache: which key each slot holds. The rows themselves
// are the caller's, with slot i in row i. <rowpool/cache/primitives.hpp> has the calls.

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>

#include <rowpool/backend/detail/workspace_allocator.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool {
namespace cache {

/// The slots in a set.
inline constexpr int ways = 32;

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
  std::int64_t requested = 0;  ///< Keys, with their repeats.
  std::int64_t distinct = 0;   ///< Keys, once a batch, as are the next two.
  std::int64_t misses = 0;
  std::int64_t conflicts = 0;  ///< The misses that got no way.
  std::int64_t dirty_victims = 0;
};

}  // namespace cache

namespace detail::caching {

inline constexpr std::array<std::string_view, 2> policy_names = {"lru", "frequency"};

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
  std::uint16_t of[cache::ways];
};

/// A count-min sketch of the keys that a set does not hold.
struct history {
  static constexpr std::uint32_t size = 508;

  std::uint8_t uses[size];
  std::uint32_t misses;  ///< Since the counts were last halved.
};

}  // namespace detail::caching

namespace cache {

/// A view of a directory in memory that the caller owns. Trivially copyable. Calls that change one
/// must not run at the same time as any other on it.
struct directory {
  std::int32_t sets = 0;
  cache::policy policy = cache::policy::lru;
  cache::statistics* statistics = nullptr;  ///< In the directory's memory; it may be reset.

  // Not part of the API.
  detail::caching::digests* digests = nullptr;
  detail::caching::way* entries = nullptr;
  detail::caching::history* histories = nullptr;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int32_t slots() const { return sets * ways; }
};

}  // namespace cache

namespace detail::caching {

/// Half of all slot numbers, which leaves the rest for a scratch pad.
inline constexpr std::int64_t most_slots = std::int64_t{1} << 30;

inline result<cache::directory> lay_out(workspace_allocator& parts, std::int64_t rows,
                                        cache::policy policy) {
  if (rows < 0 || rows > most_slots) {
    return invalid("the cache is to have ", rows, " rows; expected from 0 to ", most_slots);
  }
  if (!is_named(policy, policy_names)) {
    return invalid("the cache's policy is ", static_cast<int>(policy), "; expected an enumerator");
  }
  const auto sets = static_cast<std::int32_t>(rows > 0 ? ceil_div(rows, cache::ways) : 1);
  return cache::directory{sets,
                          policy,
                          parts.allocate<cache::statistics>(1),
                          parts.allocate<digests>(sets),
                          parts.allocate<way>(sets * cache::ways),
                          parts.allocate<history>(policy == cache::policy::frequency ? sets : 0)};
}

}  // namespace detail::caching

namespace cache {

/// The bytes that `place_directory` needs: 18 for each row, and 16 more with `policy::frequency`.
inline result<std::int64_t> directory_bytes(std::int64_t rows, policy replacing) {
  detail::workspace_allocator parts;
  ROWPOOL_TRY(detail::caching::lay_out(parts, rows, replacing).status());
  return parts.bytes();
}

/// Views `memory` as the directory of `rows` slots, rounded up to whole sets, and writes nothing.
/// Memory that is all zeros is an empty cache.
inline result<directory> place_directory(std::span<std::byte> memory, std::int64_t rows,
                                         policy replacing) {
  const result<std::int64_t> needed = directory_bytes(rows, replacing);
  ROWPOOL_TRY(needed.status());
  if (std::ssize(memory) < *needed) {
    return detail::invalid("memory has ", memory.size(), " bytes; the directory needs ", *needed);
  }
  detail::workspace_allocator parts(memory);
  return detail::caching::lay_out(parts, rows, replacing);
}

}  // namespace cache
}  // namespace rowpool
