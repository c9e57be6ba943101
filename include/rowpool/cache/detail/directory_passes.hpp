#pragma once

// The cache's jobs on a directory.

#include <bit>
#include <cstdint>

#include <rowpool/cache/detail/key_passes.hpp>
#include <rowpool/cache/detail/sets.hpp>

namespace rowpool::detail::caching {

void visit_directory(const auto& visit, const cache::directory& cache) {
  visit("the directory", cache.entries, 1);
}

struct find_job {
  cache::directory cache;
  const std::int64_t* keys;
  prefix used;
  std::int32_t* slots;

  void arrays(const auto& visit) const {
    visit_directory(visit, cache);
    visit("keys", keys, used.capacity);
    visit_optional(visit, "count", used.count);
    visit("slots", slots, used.capacity);
  }

  struct search {};
  ROWPOOL_HOST_DEVICE void pass(search /*tag*/, std::int64_t i) const {
    slots[i] = i < used.size() ? find(cache, keys[i]) : cache::none;
  }

  status run(const auto& machine) const { return machine.each(*this, search(), used.capacity); }
};

/// One thread places all the misses of a set, so every back end makes the same choices.
struct populate_job {
  cache::directory cache;
  const std::int64_t* keys;
  const std::int32_t* counts;
  prefix used;
  std::uint32_t now;
  bool locks;
  std::int32_t first_pad_slot;
  std::int32_t* slots;
  std::int64_t* missed_keys;
  std::int32_t* missed_slots;
  std::int64_t* victims;
  std::int64_t* miss_count;
  passes::scratch room{};

  void arrays(const auto& visit) const {
    visit_directory(visit, cache);
    visit("keys", keys, used.capacity);
    visit_optional(visit, "counts", counts, used.capacity);
    visit_optional(visit, "count", used.count);
    visit("slots", slots, used.capacity);
    visit("missed_keys", missed_keys, used.capacity);
    visit("missed_slots", missed_slots, used.capacity);
    visit("victims", victims, used.capacity);
    visit("miss_count", miss_count, 1);
    visit("workspace", room.sums, 1);
  }

  /// One scan counts misses in its low half and conflicts in its high half.
  static constexpr std::int64_t conflict = std::int64_t{1} << 32;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t uses_of(std::int64_t i) const {
    return counts != nullptr ? counts[i] : 1;
  }

  struct take_hit {};
  ROWPOOL_HOST_DEVICE void pass(take_hit /*tag*/, std::int64_t i) const {
    const bool wanted = i < used.size() && keys[i] >= 0;
    const std::int32_t slot = wanted ? find(cache, keys[i]) : cache::none;
    if (slot >= 0) {
      touch(cache.entries[slot], now, uses_of(i));
      cache.entries[slot].locks =
          static_cast<std::uint16_t>(cache.entries[slot].locks + (locks ? 1 : 0));
    }
    if (wanted) {
      passes::add_to(cache.statistics->requested, uses_of(i));
      passes::add_to(cache.statistics->distinct, 1);
    }
    const bool missed = wanted && slot < 0;
    slots[i] = slot;
    room.keys[i] = static_cast<std::uint64_t>(missed ? home_of(cache, keys[i]).set : cache.sets);
    room.positions[i] = i;
    room.sums[i] = missed ? 1 + conflict : 0;
  }

  /// The sort has freed `room.positions`, for the uses of each waiting miss, and `room.keys`, for
  /// each miss's victim.
  struct place_misses {};
  ROWPOOL_HOST_DEVICE void pass(place_misses /*tag*/, std::int64_t first) const {
    const std::uint64_t* sets = room.sorted_keys;
    const auto set = static_cast<std::int32_t>(sets[first]);
    if (set == cache.sets || (first > 0 && sets[first - 1] == sets[first])) {
      return;
    }
    std::int64_t end = first;
    while (end < used.capacity && sets[end] == sets[first]) {
      ++end;
    }
    const set_policy policy(cache, set, now);
    std::int64_t* waiting = room.positions;
    policy.age(end - first);
    for (std::int64_t j = first; j < end; ++j) {
      const std::int64_t i = room.sorted_positions[j];
      waiting[j] = policy.count_miss(keys[i], uses_of(i));
    }
    for (std::int64_t placed = first; placed < end; ++placed) {
      std::int64_t best = first;
      for (std::int64_t j = first; j < end; ++j) {
        best = waiting[j] > waiting[best] ? j : best;
      }
      const auto uses = static_cast<std::uint8_t>(waiting[best]);
      const std::int32_t slot = policy.victim_for(uses);
      if (slot < 0) {
        return;
      }
      const std::int64_t i = room.sorted_positions[best];
      room.keys[i] = static_cast<std::uint64_t>(policy.replace(slot, keys[i], uses, locks));
      room.sums[i] = 1;
      slots[i] = slot;
      waiting[best] = cache::none;
    }
  }

  struct list_miss {};
  ROWPOOL_HOST_DEVICE void pass(list_miss /*tag*/, std::int64_t i) const {
    const std::int64_t misses = room.sums[i] % conflict;
    const std::int64_t conflicts = room.sums[i] / conflict;
    if (i == used.capacity) {
      *miss_count = misses;
      cache.statistics->batches += 1;
      cache.statistics->misses += misses;
      cache.statistics->conflicts += conflicts;
    } else if (room.sums[i + 1] != room.sums[i]) {
      victims[misses] = slots[i] < 0 ? cache::none : static_cast<std::int64_t>(room.keys[i]);
      passes::add_to(cache.statistics->dirty_victims, victims[misses] >= 0 ? 1 : 0);
      slots[i] = slots[i] < 0 ? static_cast<std::int32_t>(first_pad_slot + conflicts) : slots[i];
      missed_keys[misses] = keys[i];
      missed_slots[misses] = slots[i];
    }
  }

  status run(const auto& machine) const {
    const std::int64_t size = used.capacity;
    const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint32_t>(cache.sets)));
    ROWPOOL_TRY(machine.each(*this, take_hit(), size));
    ROWPOOL_TRY(machine.sort(room, size, bits));
    ROWPOOL_TRY(machine.each(*this, place_misses(), size));
    ROWPOOL_TRY(machine.each(*this, end_sums(), 1));
    ROWPOOL_TRY(machine.scan(room, size + 1));
    return machine.each(*this, list_miss(), size + 1);
  }

  struct end_sums {};
  ROWPOOL_HOST_DEVICE void pass(end_sums /*tag*/, std::int64_t /*only*/) const {
    room.sums[used.capacity] = 0;
  }
};

struct mark_job {
  enum class change : std::uint8_t { lock, unlock, dirty, forget };

  cache::directory cache;
  const std::int32_t* slots;
  prefix used;
  change what;

  void arrays(const auto& visit) const {
    visit_directory(visit, cache);
    visit("slots", slots, used.capacity);
    visit_optional(visit, "count", used.count);
  }

  struct mark {};
  ROWPOOL_HOST_DEVICE void pass(mark /*tag*/, std::int64_t i) const {
    if (i >= used.size() || slots[i] < 0 || slots[i] >= cache.slots()) {
      return;
    }
    way& held = cache.entries[slots[i]];
    if (what == change::forget) {
      forget(cache, slots[i]);
    } else if (what == change::dirty) {
      held.dirty = digest_of(cache, slots[i]) != 0;
    } else {
      const int locks = held.locks + (what == change::lock ? 1 : -1);
      held.locks = static_cast<std::uint16_t>(clamp(locks, 0, 0xFFFF));
    }
  }

  status run(const auto& machine) const { return machine.each(*this, mark(), used.capacity); }
};

struct flush_job {
  cache::directory cache;
  std::int64_t* keys;
  std::int32_t* slots;
  std::int64_t capacity;
  std::int64_t* count;
  passes::scratch room{};

  void arrays(const auto& visit) const {
    visit_directory(visit, cache);
    visit("keys", keys, capacity);
    visit("slots", slots, capacity);
    visit("count", count, 1);
    visit("workspace", room.sums, 1);
  }

  struct count_dirty {};
  ROWPOOL_HOST_DEVICE void pass(count_dirty /*tag*/, std::int64_t set) const {
    std::int64_t dirty = 0;
    for (int w = 0; set < cache.sets && w < cache::ways; ++w) {
      dirty += cache.entries[set * cache::ways + w].dirty ? 1 : 0;
    }
    room.sums[set] = dirty;
  }

  struct list_dirty {};
  ROWPOOL_HOST_DEVICE void pass(list_dirty /*tag*/, std::int64_t set) const {
    if (set == cache.sets) {
      *count = clamp(room.sums[set], 0, capacity);
      return;
    }
    const std::int64_t end = clamp(room.sums[set + 1], 0, capacity);
    for (std::int64_t next = room.sums[set], slot = set * cache::ways; next < end; ++slot) {
      if (way& held = cache.entries[slot]; held.dirty) {
        held.dirty = false;
        keys[next] = held.key;
        slots[next++] = static_cast<std::int32_t>(slot);
      }
    }
  }

  status run(const auto& machine) const {
    ROWPOOL_TRY(machine.each(*this, count_dirty(), cache.sets + 1));
    ROWPOOL_TRY(machine.scan(room, cache.sets + 1));
    return machine.each(*this, list_dirty(), cache.sets + 1);
  }
};

}  // namespace rowpool::detail::caching
