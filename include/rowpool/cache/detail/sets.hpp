#pragma once

// What happens within one set of a cache, on every back end.

#include <bit>
#include <cstdint>

#include <rowpool/cache/directory.hpp>
#include <rowpool/core/detail/bits.hpp>

#if defined(__SSE2__) && !defined(__CUDACC__)
#include <emmintrin.h>
#endif

namespace rowpool::cache::detail {

/// Where a key belongs.
struct home {
  std::int32_t set;
  std::uint16_t digest;
};

/// Tables whose ids do not fit end to end share a directory in so many spaces of keys.
inline constexpr int most_spaces = 1 << 15;

/// Keys go round the sets in laps, each from a hashed start. So strides do no harm, and a cache
/// with a slot for every key up to the last holds them all.
///
/// A key has another digest in each space, so a way with its digest and its key is of its space.
ROWPOOL_HOST_DEVICE inline home home_of(const directory& cache, std::int64_t key,
                                        std::uint32_t space = 0) {
  const auto sets = static_cast<std::uint64_t>(cache.sets);
  const std::uint64_t hash = scramble(static_cast<std::uint64_t>(key) / sets);
  const std::uint32_t start = static_cast<std::uint32_t>(hash >> 32) + space * 0x9E37'79B9U;
  const std::uint64_t set = static_cast<std::uint64_t>(key) % sets + (start * sets >> 32);
  return {static_cast<std::int32_t>(set < sets ? set : set - sets),
          static_cast<std::uint16_t>((hash ^ space << 1) | 1U)};
}

/// A bit for each way that may hold the key.
ROWPOOL_HOST_DEVICE inline std::uint32_t candidates(const directory& cache, home place) {
  const digests& set = cache.digests[place.set];
  std::uint32_t found = 0;
#if defined(__SSE2__) && !defined(__CUDACC__)
  // NOLINTBEGIN(portability-simd-intrinsics): compilers do not vectorize the portable loop.
  const __m128i wanted = _mm_set1_epi16(static_cast<short>(place.digest));
  const auto* eights = reinterpret_cast<const __m128i*>(set.of);
  for (int half = 0; half < 2; ++half) {
    const __m128i equal = _mm_packs_epi16(_mm_cmpeq_epi16(eights[2 * half], wanted),
                                          _mm_cmpeq_epi16(eights[2 * half + 1], wanted));
    found |= static_cast<std::uint32_t>(_mm_movemask_epi8(equal)) << (16 * half);
  }
  // NOLINTEND(portability-simd-intrinsics)
#elif defined(__CUDA_ARCH__)
#pragma unroll
  for (int first = 0; first < ways; first += 8) {
    const uint4 eight = *reinterpret_cast<const uint4*>(set.of + first);
    const std::uint32_t pairs[] = {eight.x, eight.y, eight.z, eight.w};
#pragma unroll
    for (int w = 0; w < 8; ++w) {
      found |= ((pairs[w / 2] >> w % 2 * 16 & 0xFFFFU) == place.digest ? 1U : 0U) << (first + w);
    }
  }
#else
  for (int w = 0; w < ways; ++w) {
    found |= (set.of[w] == place.digest ? 1U : 0U) << w;
  }
#endif
  return found;
}

/// The slot of the first of a set's candidates, which must not be none.
ROWPOOL_HOST_DEVICE inline std::int32_t first_slot(std::int32_t set, std::uint32_t found) {
#if defined(__CUDA_ARCH__)
  return set * ways + __ffs(static_cast<int>(found)) - 1;
#else
  return set * ways + std::countr_zero(found);
#endif
}

ROWPOOL_HOST_DEVICE inline std::int32_t find_among(const directory& cache, std::int32_t set,
                                                   std::uint32_t found, std::int64_t key) {
  for (; found != 0; found &= found - 1) {
    if (const std::int32_t slot = first_slot(set, found); cache.entries[slot].key == key) {
      return slot;
    }
  }
  return none;
}

ROWPOOL_HOST_DEVICE inline std::int32_t find(const directory& cache, std::int64_t key,
                                             std::uint32_t space = 0) {
  const home place = home_of(cache, key, space);
  return find_among(cache, place.set, candidates(cache, place), key);
}

ROWPOOL_HOST_DEVICE inline std::uint16_t& digest_of(const directory& cache, std::int64_t slot) {
  return cache.digests[slot / ways].of[slot % ways];
}

/// Empties a way without writing it back. Its locks stay, so its row can still be read.
ROWPOOL_HOST_DEVICE inline void forget(const directory& cache, std::int32_t slot) {
  digest_of(cache, slot) = 0;
  cache.entries[slot].dirty = false;
}

ROWPOOL_HOST_DEVICE inline std::uint8_t more_uses(std::uint8_t uses, std::int64_t added) {
  return static_cast<std::uint8_t>(clamp<std::int64_t>(uses + added, 0, 255));
}

ROWPOOL_HOST_DEVICE inline void touch(way& hit, std::uint32_t now, std::int64_t uses) {
  hit.stamp = now;
  hit.uses = more_uses(hit.uses, uses);
}

/// The policy of one set. A whole team ages it and looks for victims, and one of its lanes does the
/// rest.
class set_policy {
 public:
  ROWPOOL_HOST_DEVICE set_policy(const directory& cache, std::int32_t set, std::uint32_t now)
      : cache_(cache),
        first_(set * ways),
        past_(cache.policy == policy::frequency ? cache.histories + set : nullptr),
        now_(now) {}

  /// Comes before a batch's misses. A set that only hits has no need to forget, and never does.
  template <class Team>
  ROWPOOL_HOST_DEVICE void age(const Team& team, std::int64_t misses) const {
    if (past_ == nullptr) {
      return;
    }
    const std::uint32_t before = past_->misses;
    const bool ages = before >= misses_an_age;
    if (ages) {
      for (auto i = static_cast<std::uint32_t>(team.lane()); i < history::size; i += Team::size) {
        past_->uses[i] /= 2;
      }
      for (int w = team.lane(); w < ways; w += Team::size) {
        cache_.entries[first_ + w].uses /= 2;
      }
    }
    team.sync();
    if (team.lane() == 0) {
      past_->misses = (ages ? 0 : before) + static_cast<std::uint32_t>(misses);
    }
  }

  /// If not, all misses are equal, and count as unused.
  [[nodiscard]] ROWPOOL_HOST_DEVICE bool counts_uses() const { return past_ != nullptr; }

  /// Notes a miss, if the policy `counts_uses`, and returns its recent uses.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint8_t count_miss(std::int64_t key,
                                                            std::int64_t added) const {
    std::uint8_t least = 255;
    for_counters(key, [&](std::uint8_t counter) { least = counter < least ? counter : least; });
    remember(key, more_uses(least, added));
    return more_uses(least, added);
  }

  /// The slot that a miss with so many uses may take, or none.
  template <class Team>
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int32_t victim_for(const Team& team,
                                                            std::uint8_t uses) const {
    // Of equal claims, the first way's is the greatest.
    std::uint64_t best = 0;
    for (int w = team.lane(); w < ways; w += Team::size) {
      const std::uint64_t claim =
          claim_on(first_ + w, uses) * ways + static_cast<std::uint64_t>(ways - 1 - w);
      best = claim > best ? claim : best;
    }
    best = team.greatest(best);
    return best < ways ? none : first_ + ways - 1 - static_cast<std::int32_t>(best % ways);
  }

  /// Returns the key that the way held if its row must be written back, or none.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t replace(std::int32_t slot, std::int64_t key,
                                                         std::uint32_t space, std::uint8_t uses,
                                                         bool locked) const {
    const way old = cache_.entries[slot];
    if (past_ != nullptr && digest_of(cache_, slot) != 0) {
      remember(old.key, old.uses);
    }
    digest_of(cache_, slot) = home_of(cache_, key, space).digest;
    cache_.entries[slot] = {key, now_, static_cast<std::uint16_t>(locked ? 1 : 0), uses, false};
    return old.dirty ? old.key : none;
  }

 private:
  static constexpr std::uint32_t misses_an_age = 1024;

  /// Larger for a better victim, and 0 for a way that must stay.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint64_t claim_on(std::int32_t slot,
                                                           std::uint8_t uses) const {
    const way held = cache_.entries[slot];
    if (held.locks > 0 || digest_of(cache_, slot) == 0) {
      return held.locks > 0 ? 0 : std::uint64_t{1} << 48;
    }
    const std::uint32_t idle = now_ - held.stamp;
    if (past_ == nullptr || idle == 0) {
      return idle;
    }
    return uses > held.uses ? static_cast<std::uint64_t>(uses - held.uses) << 32 | idle : 0;
  }

  template <class Visit>
  ROWPOOL_HOST_DEVICE void for_counters(std::int64_t key, const Visit& visit) const {
    const std::uint64_t hash = mix(static_cast<std::uint64_t>(key));
    for (int part = 0; part < 3; ++part) {
      visit(past_->uses[(hash >> (16 * part) & 0xFFFFU) * history::size >> 16]);
    }
  }

  ROWPOOL_HOST_DEVICE void remember(std::int64_t key, std::uint8_t uses) const {
    for_counters(key, [&](std::uint8_t& counter) { counter = counter < uses ? uses : counter; });
  }

  const directory& cache_;
  std::int32_t first_;
  history* past_;
  std::uint32_t now_;
};

}  // namespace rowpool::cache::detail
