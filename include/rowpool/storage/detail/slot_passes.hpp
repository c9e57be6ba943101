#pragma once

// The passes of tiered tables over a directory, which is in the executor's memory.

#include <cstdint>

#include <rowpool/cache/detail/sets.hpp>
#include <rowpool/storage/detail/request_passes.hpp>
#include <rowpool/storage/schema.hpp>

namespace rowpool::storage::detail {

/// A request, in the executor's memory.
struct request_keys {
  request_features features;
  std::int64_t positions;
  const std::int64_t* keys;
  std::int32_t* slots;
};

/// An index whose row is in no way.
struct missed_index {
  std::int64_t key;
  std::int32_t position;
  std::int32_t feature;
};

struct probe_counts {
  std::int64_t hits = 0;  ///< Indices, as are the misses.
  std::int64_t misses = 0;
  std::int64_t ways = 0;
};

/// Counts a use of a way, and returns whether it is its batch's first. Threads of a GPU that meet
/// at one way may count their uses as one.
ROWPOOL_HOST_DEVICE ROWPOOL_ALWAYS_INLINE bool use_way(cache::detail::way& found,
                                                       std::uint32_t now) {
#if defined(__CUDA_ARCH__)
  static_assert(offsetof(cache::detail::way, uses) == offsetof(cache::detail::way, locks) + 2);
  auto* word = reinterpret_cast<unsigned*>(&found.locks);
  if (const unsigned seen = *word; (seen >> 16 & 0xFFU) < 0xFFU) {
    atomicCAS(word, seen, seen + (1U << 16));
  }
  return found.stamp != now && atomicExch(&found.stamp, now) != now;
#else
  const bool is_first = found.stamp != now;
  cache::detail::touch(found, now, 1);
  return is_first;
#endif
}

/// Counts one more use, at `step`.
ROWPOOL_HOST_DEVICE inline void note_use(usage& row, std::int64_t step) {
  row = {static_cast<std::uint32_t>(step), row.count + (row.count + 1 != 0 ? 1 : 0)};
}

/// Gives one cache's hits their slots, and lists their ways once each, and the misses.
struct probe_keys : for_teams {
  static constexpr std::int64_t share = 32;

  cache::directory directory;
  std::int32_t cache_number;
  std::uint32_t now;
  request_keys input;
  probe_counts* counts;
  std::int32_t* ways;
  missed_index* misses;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t item) const {
    for (std::int64_t i = item * share + Team::lane(); i < (item + 1) * share; i += Team::size) {
      const request_feature* own = i < input.positions ? input.features.at(i) : nullptr;
      const bool is_wanted = own != nullptr && own->to.cache == cache_number && input.slots[i] >= 0;
      const std::int32_t slot =
          is_wanted ? cache::detail::find(directory, input.keys[i], own->to.space) : cache::none;
      const bool is_first = slot >= 0 && use_way(directory.entries[slot], now);
      const bool missed = is_wanted && slot < 0;
      const int hits = Team::count(slot >= 0);
      add_atomically(counts->hits, Team::lane() == 0 ? hits : 0);
      const std::int64_t way_place = append<Team>(counts->ways, is_first);
      const std::int64_t miss_place = append<Team>(counts->misses, missed);
      if (slot >= 0) {
        input.slots[i] = slot;
      }
      if (is_first) {
        ways[way_place] = slot;
      }
      if (missed) {
        misses[miss_place] = {input.keys[i], static_cast<std::int32_t>(i),
                              static_cast<std::int32_t>(own - input.features.all)};
      }
    }
  }

 private:
  /// Gives each lane that `adds` a place at the end of a list.
  template <class Team>
  ROWPOOL_HOST_DEVICE static std::int64_t append(std::int64_t& size, bool adds) {
    const int added = Team::count(adds);
    if (added == 0) {
      return 0;
    }
    return Team::sum(Team::lane() == 0 ? fetch_and_add(size, added) : 0) + Team::count_before(adds);
  }
};

/// Turns the slots of rows that have not been admitted into `padding_slot`. An item is a position.
struct hide_absent_rows : for_items {
  std::int32_t cache_number;
  request_keys input;
  const std::uint8_t* absent;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    const request_feature* own = input.features.at(i);
    if (own != nullptr && own->to.cache == cache_number && input.slots[i] >= 0 &&
        absent[input.slots[i]] != 0) {
      input.slots[i] = padding_slot;
    }
  }
};

/// Notes that a batch has been trained. Its slots are distinct.
struct note_update : for_items {
  cache::directory directory;
  const std::int32_t* slots;
  const std::uint8_t* absent;  ///< This and the next may be null.
  usage* uses;
  std::int64_t step;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int32_t slot = slots[i];
    if (slot < directory.slots()) {
      directory.entries[slot].dirty = cache::detail::digest_of(directory, slot) != 0 &&
                                      (absent == nullptr || absent[slot] == 0);
    }
    if (uses != nullptr) {
      note_use(uses[slot], step);
    }
  }
};

struct cached_row {
  std::int32_t slot;  ///< Or `cache::none`.
  bool is_pinned;
  bool is_dirty;
};

struct find_cached : for_items {
  cache::directory directory;
  const std::int64_t* keys;
  std::uint32_t space;
  cached_row* found;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int32_t slot = cache::detail::find(directory, keys[i], space);
    found[i] = {slot, slot >= 0 && directory.entries[slot].locks > 0,
                slot >= 0 && directory.entries[slot].dirty};
  }
};

/// An item is a way. It forgets the way's row, or else only when that was used.
struct reset_ways : for_items {
  cache::directory directory;
  bool forgets;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t slot) const {
    if (forgets) {
      cache::detail::forget(directory, static_cast<std::int32_t>(slot));
    } else {
      directory.entries[slot].stamp = 0;
    }
  }
};

}  // namespace rowpool::storage::detail
