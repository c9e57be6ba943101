#pragma once

// The cache's passes over a directory.

#include <cstdint>

#include <rowpool/cache/detail/key_passes.hpp>
#include <rowpool/cache/detail/sets.hpp>
#include <rowpool/core/detail/atomics.hpp>

namespace rowpool::cache::detail {

struct find_slots : for_items {
  directory cache;
  const std::int64_t* keys;
  prefix used;
  std::int32_t* slots;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    slots[i] = i < used.size() && keys[i] >= 0 ? find(cache, keys[i]) : none;
  }
};

enum class outcome : std::uint8_t { no_miss, placed, conflict };

/// What the passes of `populate` share. They follow in the order in which they run.
struct batch_to_place : for_items {
  directory cache;
  const std::int64_t* keys;
  const std::int32_t* counts;
  prefix used;
  std::uint32_t time;
  bool locks;
  key_rules rules;
  std::int32_t* slots;
  outcome* outcomes;
  sort_arrays room;

  [[nodiscard]] ROWPOOL_HOST_DEVICE bool is_wanted(std::int64_t i) const {
    return i < used.size() && (keys[i] >= 0 || (rules.takes_negative && keys[i] != none));
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t now() const {
    return rules.keeps_time ? static_cast<std::uint32_t>(cache.statistics->batches + 1) : time;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t space_of(std::int64_t i) const {
    return rules.spaces != nullptr ? rules.spaces[i] : 0;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t uses_of(std::int64_t i) const {
    return counts != nullptr ? counts[i] : 1;
  }
};

/// Also lists the misses, to be sorted by their sets.
struct take_hits : batch_to_place {
  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    const bool wanted = is_wanted(i);
    const std::int32_t slot = wanted ? find(cache, keys[i], space_of(i)) : none;
    if (slot >= 0) {
      touch(cache.entries[slot], now(), uses_of(i));
      cache.entries[slot].locks =
          static_cast<std::uint16_t>(cache.entries[slot].locks + (locks ? 1 : 0));
    }
    const bool missed = wanted && slot < 0;
    slots[i] = slot;
    room.keys[i] =
        static_cast<std::uint64_t>(missed ? home_of(cache, keys[i], space_of(i)).set : cache.sets);
    room.positions[i] = i;
    outcomes[i] = missed ? outcome::conflict : outcome::no_miss;
  }
};

/// One team places all the misses of a set, in turn, so every back end makes the same choices. An
/// item is the sets that start among some sorted keys. The sort has freed `room.positions`, for the
/// uses of each waiting miss, and `room.keys`, for each miss's victim.
struct place_misses : for_teams {
  static constexpr std::int64_t share = 4;

  batch_to_place batch;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(const Team& team, std::int64_t item) const {
    const std::uint64_t* sets = batch.room.sorted_keys;
    const std::int64_t stop = clamp(share * (item + 1), 0, batch.items);
    for (std::int64_t first = share * item;
         first < stop && sets[first] != static_cast<std::uint64_t>(batch.cache.sets);) {
      std::int64_t end = first + 1;
      if (first == 0 || sets[first - 1] != sets[first]) {
        while (end < batch.items && sets[end] == sets[first]) {
          ++end;
        }
        place(team, set_policy(batch.cache, static_cast<std::int32_t>(sets[first]), batch.now()),
              first, end);
      }
      first = end;
    }
  }

  template <class Team>
  ROWPOOL_HOST_DEVICE void place(const Team& team, const set_policy& policy, std::int64_t first,
                                 std::int64_t end) const {
    const sort_arrays& room = batch.room;
    std::int64_t* waiting = room.positions;
    policy.age(team, end - first);
    for (std::int64_t j = first; j < end && policy.counts_uses() && team.lane() == 0; ++j) {
      const std::int64_t i = room.sorted_positions[j];
      waiting[j] = policy.count_miss(batch.keys[i], batch.uses_of(i));
    }
    for (std::int64_t placed = first; placed < end; ++placed) {
      team.sync();
      const std::int64_t best = policy.counts_uses() ? most_used(team, first, end) : placed;
      const auto uses = static_cast<std::uint8_t>(policy.counts_uses() ? waiting[best] : 0);
      const std::int32_t slot = policy.victim_for(team, uses);
      if (slot < 0) {
        return;
      }
      team.sync();
      if (team.lane() == 0) {
        const std::int64_t i = room.sorted_positions[best];
        room.keys[i] = static_cast<std::uint64_t>(
            policy.replace(slot, batch.keys[i], batch.space_of(i), uses, batch.locks));
        batch.outcomes[i] = outcome::placed;
        batch.slots[i] = slot;
        waiting[best] = none;
      }
    }
  }

  /// The first of the waiting misses that have the most uses.
  template <class Team>
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t most_used(const Team& team, std::int64_t first,
                                                           std::int64_t end) const {
    std::uint64_t best = 0;
    for (std::int64_t j = first + team.lane(); j < end; j += Team::size) {
      const auto own = static_cast<std::uint64_t>((batch.room.positions[j] + 1) << 32 | (end - j));
      best = own > best ? own : best;
    }
    return end - static_cast<std::int64_t>(team.greatest(best) & 0xFFFF'FFFFU);
  }
};

/// One scan counts misses in its low half and conflicts in its high half.
struct count_misses : for_sums {
  static constexpr std::int64_t high_half = std::int64_t{1} << 32;

  const outcome* outcomes;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t i) const {
    return outcomes[i] == outcome::no_miss ? 0
                                           : (outcomes[i] == outcome::placed ? 1 : 1 + high_half);
  }
};

struct list_misses : batch_to_place {
  const std::int64_t* counted;
  std::int64_t* missed_keys;
  std::int32_t* missed_slots;
  std::int64_t* victims;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    if (outcomes[i] == outcome::no_miss) {
      return;
    }
    const std::int64_t miss = counted[i] % count_misses::high_half;
    victims[miss] = outcomes[i] == outcome::placed ? static_cast<std::int64_t>(room.keys[i]) : none;
    if (outcomes[i] == outcome::conflict) {
      slots[i] = static_cast<std::int32_t>(cache.slots() + counted[i] / count_misses::high_half);
    }
    missed_keys[miss] = keys[i];
    missed_slots[miss] = slots[i];
  }
};

/// Adds to the statistics once for each `share` of keys, so that threads seldom meet there. It has
/// at least one item.
struct tally_batch : for_teams {
  static constexpr std::int64_t share = 256;

  batch_to_place batch;
  const std::int64_t* counted;
  std::int64_t* miss_count;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t item) const {
    statistics own;
    const std::int64_t end = clamp(share * (item + 1), 0, batch.used.size());
    for (std::int64_t i = share * item + Team::lane(); i < end; i += Team::size) {
      const bool placed = batch.outcomes[i] == outcome::placed;
      own.requested += batch.is_wanted(i) ? batch.uses_of(i) : 0;
      own.distinct += batch.is_wanted(i) ? 1 : 0;
      own.dirty_victims += placed && static_cast<std::int64_t>(batch.room.keys[i]) != none ? 1 : 0;
    }
    const auto add = [](std::int64_t& total, std::int64_t part) {
      const std::int64_t all = Team::sum(part);
      add_atomically(total, Team::lane() == 0 ? all : 0);
    };
    statistics& totals = *batch.cache.statistics;
    add(totals.requested, own.requested);
    add(totals.distinct, own.distinct);
    add(totals.dirty_victims, own.dirty_victims);
    if (item == 0 && Team::lane() == 0) {
      *miss_count = counted[batch.items] % count_misses::high_half;
      totals.batches += 1;
      totals.misses += *miss_count;
      totals.conflicts += counted[batch.items] / count_misses::high_half;
    }
  }
};

struct mark_ways : for_items {
  enum class change : std::uint8_t { lock, unlock, dirty, forget };

  directory cache;
  const std::int32_t* slots;
  prefix used;
  change what;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    if (i >= used.size() || slots[i] < 0 || slots[i] >= cache.slots()) {
      return;
    }
    way& held = cache.entries[slots[i]];
    if (what == change::forget) {
      detail::forget(cache, slots[i]);
    } else if (what == change::dirty) {
      held.dirty = digest_of(cache, slots[i]) != 0;
    } else {
      const int locks = held.locks + (what == change::lock ? 1 : -1);
      held.locks = static_cast<std::uint16_t>(clamp(locks, 0, 0xFFFF));
    }
  }
};

/// An item is a set.
struct count_dirty : for_sums {
  directory cache;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t set) const {
    std::int64_t dirty = 0;
    for (int w = 0; w < ways; ++w) {
      dirty += cache.entries[set * ways + w].dirty ? 1 : 0;
    }
    return dirty;
  }
};

/// Has an item more than there are sets.
struct list_dirty : for_items {
  directory cache;
  const std::int64_t* dirty_before;
  std::int64_t* keys;
  std::int32_t* slots;
  std::int64_t capacity;
  std::int64_t* count;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t set) const {
    if (set == cache.sets) {
      *count = clamp(dirty_before[set], 0, capacity);
      return;
    }
    const std::int64_t end = clamp(dirty_before[set + 1], 0, capacity);
    for (std::int64_t next = dirty_before[set], slot = set * ways; next < end; ++slot) {
      if (way& held = cache.entries[slot]; held.dirty) {
        held.dirty = false;
        keys[next] = held.key;
        slots[next++] = static_cast<std::int32_t>(slot);
      }
    }
  }
};

}  // namespace rowpool::cache::detail
