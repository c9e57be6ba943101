#include "src/storage/tiers/slot_table.hpp"

#include <algorithm>
#include <array>

#include <rowpool/backend/executors.hpp>
#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/staged_request.hpp>
#include <rowpool/tables/detail/key_map.hpp>

namespace rowpool::storage::detail {

result<slot_table> slot_table::make(const table_group& group, cache::policy policy) {
  const result<std::int64_t> bytes = cache::directory_bytes(group.cache_rows, policy);
  ROWPOOL_TRY(bytes.status());
  const result<shared_bytes> memory = allocate_on_host(to_size(*bytes), true);
  ROWPOOL_TRY(memory.status());
  slot_table made;
  made.memory_ = *memory;
  made.directory_ =
      cache::place_directory({memory->get(), to_size(*bytes)}, group.cache_rows, policy).value();
  made.loading_.resize(to_size(made.ways() + group.pad_rows));
  made.absent_ = made.loading_;
  made.is_hashed_ = group.record.hashed;
  return made;
}

const slot_table::way& slot_table::entry(std::int32_t slot) const {
  return slot < ways() ? directory_.entries[slot] : pad_[to_size(slot - ways())];
}

slot_table::way& slot_table::entry(std::int32_t slot) {
  return slot < ways() ? directory_.entries[slot] : pad_[to_size(slot - ways())];
}

bool slot_table::is_listed(std::int32_t slot) const {
  if (slot < ways()) {
    return cache::detail::digest_of(directory_, slot) != 0;
  }
  const auto listed = pad_slots_.find(entry(slot).key);
  return listed != pad_slots_.end() && listed->second == slot;
}

result<std::span<std::byte>> slot_table::workspace(std::int64_t entries) {
  const result<std::int64_t> bytes = cache::workspace_bytes(cpu::executor(), entries);
  ROWPOOL_TRY(bytes.status());
  workspace_.resize(std::max(workspace_.size(), to_size(*bytes)));
  return std::span(workspace_);
}

void slot_table::begin_batch(pinned_slots& fresh) {
  ++now_;
  fresh.slots.clear();
  fresh.missed_keys.clear();
  fresh.missed_places.clear();
  fresh.awaits_others = false;
}

/// Returns whether the batch had not pinned it yet. With skewed ids a branch on that is a coin
/// toss, so there is none. The stamp alone could be one from 2^32 batches ago.
ROWPOOL_ALWAYS_INLINE bool slot_table::pin(way& found, std::uint32_t now) {
  const int fresh = static_cast<int>(found.locks == 0) | static_cast<int>(found.stamp != now);
  found.locks = static_cast<std::uint16_t>(found.locks + fresh);
  cache::detail::touch(found, now, 1);
  return fresh != 0;
}

/// Each key needs two cache lines, the second of which the first decides. Each kind is asked for in
/// a burst with nothing between, so that the misses of the TLB overlap.
void slot_table::pin_hits(std::span<const std::int64_t> keys, std::int32_t* slots,
                          pinned_slots& pinned) {
  constexpr std::size_t tile = 256;
  const cache::directory directory = directory_;
  const std::uint32_t now = now_;
  const std::size_t slots_before = pinned.slots.size();
  std::int64_t hits = 0;
  std::array<cache::detail::home, tile> homes;
  std::array<std::uint32_t, tile> candidates;
  std::array<std::int32_t, tile> likeliest;
  std::array<std::int32_t, tile> fresh;
  for (std::size_t first = 0; first < keys.size(); first += tile) {
    const std::span some = keys.subspan(first, std::min(tile, keys.size() - first));
    for (std::size_t i = 0; i < some.size(); ++i) {
      homes[i] = cache::detail::home_of(directory, some[i]);
    }
    for (std::size_t i = 0; i < some.size(); ++i) {
      __builtin_prefetch(directory.digests + homes[i].set);
    }
    for (std::size_t i = 0; i < some.size(); ++i) {
      candidates[i] = cache::detail::candidates(directory, homes[i]);
      likeliest[i] = cache::detail::first_slot(homes[i].set, candidates[i] | 1U << 31);
    }
    for (std::size_t i = 0; i < some.size(); ++i) {
      __builtin_prefetch(directory.entries + likeliest[i], 1);
    }
    std::size_t taken = 0;
    for (std::size_t i = 0; i < some.size(); ++i) {
      if (slots[first + i] < 0) {
        continue;
      }
      std::int32_t slot =
          cache::detail::find_among(directory, homes[i].set, candidates[i], some[i]);
      slots[first + i] = slot = slot >= 0 ? slot : find_in_pad(some[i], slots + first + i, pinned);
      if (slot >= 0) [[likely]] {
        fresh[taken] = slot;
        taken +=
            pin(slot < directory.slots() ? directory.entries[slot] : entry(slot), now) ? 1U : 0U;
        ++hits;
      }
    }
    pinned.slots.insert(pinned.slots.end(), fresh.data(), fresh.data() + taken);
  }
  pinned.awaits_others =
      pinned.awaits_others ||
      (loading_count_ > 0 &&
       std::any_of(pinned.slots.data() + slots_before, pinned.slots.data() + pinned.slots.size(),
                   [&](std::int32_t slot) -> bool { return loading_[to_size(slot)]; }));
  directory.statistics->requested += hits;
  directory.statistics->distinct += static_cast<std::int64_t>(pinned.slots.size() - slots_before);
}

/// If the pad lacks the key too, it notes a miss whose slot is to go to `place`.
std::int32_t slot_table::find_in_pad(std::int64_t key, std::int32_t* place,
                                     pinned_slots& pinned) const {
  if (const auto shared = pad_slots_.find(key); shared != pad_slots_.end()) {
    return shared->second;
  }
  pinned.missed_keys.push_back(key);
  pinned.missed_places.push_back(place);
  return cache::none;
}

std::int32_t slot_table::add_to_pad(std::int64_t key) {
  if (free_pad_slots_.empty()) {
    free_pad_slots_.push_back(ways() + static_cast<std::int32_t>(pad_.size()));
    pad_.emplace_back();
  }
  const std::int32_t slot = free_pad_slots_.back();
  free_pad_slots_.pop_back();
  entry(slot) = {key, now_, 1, 0, false};
  pad_slots_.emplace(key, slot);
  return slot;
}

/// `cache::unique` passes over negative keys. Of hashed ones, -1 comes last.
status slot_table::list_distinct(std::span<const std::int64_t> keys,
                                 const cache::distinct_keys& out, std::span<std::byte> room) const {
  if (!is_hashed_) {
    return cache::unique(cpu::executor(), keys, out, room);
  }
  key_map places;
  for (const bool is_last : {false, true}) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if ((keys[i] == cache::none) != is_last) {
        continue;
      }
      std::int64_t place = places.find(keys[i]);
      if (place < 0) {
        place = (*out.count)++;
        out.keys[to_size(place)] = keys[i];
        ROWPOOL_TRY(places.assign(keys[i], place));
      }
      ++out.counts[to_size(place)];
      out.inverse[i] = static_cast<std::int32_t>(place);
    }
  }
  return {};
}

status slot_table::place_misses(pinned_slots& pinned, row_list& saves, row_list& loads) {
  const std::size_t size = pinned.missed_keys.size();
  if (size == 0) {
    return {};
  }
  const cpu::executor here;
  const auto room = workspace(std::ssize(pinned.missed_keys));
  ROWPOOL_TRY(room.status());
  std::vector<std::int64_t> keys(size);
  std::vector<std::int32_t> counts(size);
  std::vector<std::int32_t> inverse(size);
  std::int64_t count = 0;
  ROWPOOL_TRY(list_distinct(pinned.missed_keys, {keys, &count, counts, inverse}, *room));

  keys.resize(to_size(count));
  loads.keys = keys;
  // A last key of -1, which no way can hold, is left as a conflict.
  loads.slots.resize(keys.size(), ways());
  std::vector<std::int32_t> slots(keys.size());
  std::vector<std::int64_t> victims(keys.size(), cache::none);
  ROWPOOL_TRY(cache::detail::populate(here, directory_, {keys, nullptr, counts},
                                      {slots, loads.keys, loads.slots, victims, &count},
                                      {now_, true, *room}, is_hashed_));
  for (std::size_t i = 0; i < keys.size(); ++i) {
    std::int32_t& slot = loads.slots[i];
    slot = slot < ways() ? slot : add_to_pad(keys[i]);
    loading_[to_size(slot)] = true;
    ++loading_count_;
    pinned.slots.push_back(slot);
    if (victims[i] != cache::none) {
      saves.add(victims[i], slot);
    }
  }
  for (std::size_t i = 0; i < size; ++i) {
    *pinned.missed_places[i] = loads.slots[to_size(inverse[i])];
  }
  return {};
}

void slot_table::loaded(std::span<const std::int32_t> slots, std::span<const std::int32_t> absent) {
  loading_count_ -= slots.size();
  for (const std::int32_t slot : slots) {
    loading_[to_size(slot)] = false;
    absent_[to_size(slot)] = false;
  }
  for (const std::int32_t slot : absent) {
    absent_[to_size(slot)] = true;
  }
}

void slot_table::hide_absent(std::span<std::int32_t> slots) const {
  std::ranges::replace_if(
      slots, [&](std::int32_t slot) { return slot >= 0 && absent_[to_size(slot)]; }, padding_slot);
}

std::optional<bool> slot_table::is_stored(std::int64_t key) const {
  const std::int32_t slot = find(key);
  return slot == cache::none || loading_[to_size(slot)] ? std::nullopt
                                                        : std::optional(!absent_[to_size(slot)]);
}

row_list slot_table::loading() const {
  row_list rows;
  for (std::int32_t slot = 0; rows.slots.size() < loading_count_; ++slot) {
    if (loading_[to_size(slot)]) {
      rows.add(entry(slot).key, slot);
    }
  }
  return rows;
}

void slot_table::release(const pinned_slots& pinned, row_list& saves) {
  // The lookup has since pushed the ways out of the processor's cache.
  constexpr std::size_t lead = 64;
  const std::span<const std::int32_t> slots = pinned.slots;
  const cache::directory directory = directory_;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (i + lead < slots.size()) {
      __builtin_prefetch(directory.entries + std::min(slots[i + lead], directory.slots()), 1);
    }
    if (const std::int32_t slot = slots[i]; slot < directory.slots()) {
      --directory.entries[slot].locks;
    } else if (way& row = entry(slot); --row.locks == 0) {
      if (row.dirty) {
        saves.add(row.key, slot);
      }
      forget(slot);
      free_pad_slots_.push_back(slot);
    }
  }
}

void slot_table::mark_dirty(const pinned_slots& pinned) {
  for (const std::int32_t slot : pinned.slots) {
    entry(slot).dirty = is_listed(slot) && !absent_[to_size(slot)];
  }
}

status slot_table::flush(row_list& saves) {
  const auto room = workspace(directory_.sets);
  ROWPOOL_TRY(room.status());
  const auto dirty = std::count_if(directory_.entries, directory_.entries + ways(),
                                   [](const way& each) { return each.dirty; });
  saves.keys.resize(to_size(dirty));
  saves.slots.resize(to_size(dirty));
  std::int64_t count = 0;
  ROWPOOL_TRY(cache::flush(cpu::executor(), directory_, saves.keys, saves.slots, &count, *room));
  for (const auto& [key, slot] : pad_slots_) {
    if (std::exchange(entry(slot).dirty, false)) {
      saves.add(key, slot);
    }
  }
  return {};
}

std::int32_t slot_table::find(std::int64_t key) const {
  const auto in_pad = pad_slots_.find(key);
  return in_pad != pad_slots_.end() ? in_pad->second : cache::detail::find(directory_, key);
}

void slot_table::forget(std::int32_t slot) {
  if (slot < ways()) {
    cache::detail::forget(directory_, slot);
  } else if (is_listed(slot)) {
    pad_slots_.erase(entry(slot).key);
    entry(slot).dirty = false;
  }
}

void slot_table::forget_all() {
  for (std::int32_t slot = 0; slot < ways() + std::ssize(pad_); ++slot) {
    forget(slot);
  }
}

}  // namespace rowpool::storage::detail
