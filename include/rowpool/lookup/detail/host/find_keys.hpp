#pragma once

// Finds many keys at once. Buckets are asked for well before they are read, so that their cache
// misses overlap, and a key that has passed a full bucket is left to the next round.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <rowpool/core/detail/prefetch.hpp>
#include <rowpool/formats/detail/remapped_row.hpp>
#include <rowpool/tables/detail/host/bag_ends.hpp>

namespace rowpool::detail::host {

ROWPOOL_ALWAYS_INLINE void prefetch_bucket(const key_buckets& buckets, std::uint32_t place) {
  prefetch(address_of(buckets.unpatched(place).first));
  if (const bucket_patch* patch = buckets.patch(); patch != nullptr) [[unlikely]] {
    prefetch<cache_level::l1>(address_of(&patch->filter().byte_of(place)));
  }
}

inline void prefetch_keys(const key_buckets& buckets, const index_span& keys) {
  for (std::int64_t i = 0; i < keys.size(); ++i) {
    prefetch_bucket(buckets, buckets.home(key_buckets::hash_of(keys[i])));
  }
}

/// Writes what each key reads: its row, or else `row_of_unknown`. There are at most as many as a
/// group and its lookahead have.
ROWPOOL_NEVER_INLINE inline void find_keys(const row_remap& remap, const index_span& given,
                                           std::int64_t* rows) {
  constexpr int most_rounds = 4;
  constexpr std::size_t ahead = 40;
  const key_buckets buckets(remap);
  const index_span keys = given;
  std::array<std::uint64_t, group_capacity + max_lookahead> hashes;
  std::array<std::uint32_t, hashes.size()> places;
  std::array<std::uint16_t, hashes.size()> waiting;
  with_values(keys, [=, &hashes, &places, &waiting](const auto* values) ROWPOOL_INLINE_LAMBDA {
    const auto ask = [&](std::size_t i) ROWPOOL_INLINE_LAMBDA {
      hashes[i] = key_buckets::hash_of(keys.value_of(values[i]));
      places[i] = buckets.home(hashes[i]);
      prefetch_bucket(buckets, places[i]);
    };
    std::size_t left = 0;
    const auto probe = [&](std::size_t i) ROWPOOL_INLINE_LAMBDA {
      const key_bucket<> here =
          buckets.patch() != nullptr && buckets.patch()->filter().may_have(places[i])
              ? buckets.at(places[i])
              : buckets.unpatched(places[i]);
      const std::int64_t row = here.row_of(keys.value_of(values[i]));
      const std::uint32_t goes_on = static_cast<std::uint32_t>(row < 0) &
                                    static_cast<std::uint32_t>(here.may_have_passed(hashes[i]));
      prefetch(address_of(buckets.unpatched(places[i] + goes_on).first));
      rows[i] = row;
      waiting[left] = static_cast<std::uint16_t>(i);
      left += goes_on;
    };
    const std::size_t count = to_size(keys.size());
    for (std::size_t i = 0; i < std::min(ahead, count); ++i) {
      ask(i);
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (i + ahead < count) {
        ask(i + ahead);
      }
      probe(i);
    }
    for (int round = 1; round < most_rounds && left > 0; ++round) {
      for (const std::size_t i : std::span(waiting.data(), std::exchange(left, 0))) {
        places[i] = buckets.after(places[i]);
        probe(i);
      }
    }
    for (const std::size_t i : std::span(waiting.data(), left)) {
      rows[i] = buckets.row_of(keys.value_of(values[i]));
    }
  });
  for (std::int64_t i = 0; remap.unknown > unknown_id::count && i < keys.size(); ++i) {
    rows[i] = rows[i] != pruned ? rows[i] : row_of_unknown(remap, keys[i]);
  }
}

}  // namespace rowpool::detail::host
