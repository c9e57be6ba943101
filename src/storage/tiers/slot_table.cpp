#include "src/storage/tiers/slot_table.hpp"

#include <algorithm>
#include <bit>

#include <rowpool/backend/detail/run_pass.hpp>

namespace rowpool::storage::detail {
namespace {

/// Writes the values of `count` changes to their places among `size` entries, and waits.
template <class T>
status scatter(const device& on, const twin_array<std::int32_t>& changes, std::int64_t count, T* to,
               std::int64_t size) {
  constexpr std::int64_t bytes = sizeof(T);
  ROWPOOL_TRY(changes.upload(on, 2 * count));
  ROWPOOL_TRY(cache::detail::copy_slots(on, view(reinterpret_cast<std::byte*>(to), size, bytes),
                                        index_span(changes.twin(), count),
                                        view(reinterpret_cast<std::byte*>(changes.twin() + count),
                                             count, bytes, sizeof(std::int32_t)),
                                        true));
  return on.wait();
}

}  // namespace

result<slot_table> slot_table::make(const device& on, const table_group& group,
                                    cache::policy policy, bool hides) {
  result<way_table> ways = way_table::make(on, group.cache_rows, policy);
  ROWPOOL_TRY(ways.status());
  slot_table made(on, std::move(*ways));
  made.loading_.resize(to_size(made.ways() + group.pad_rows));
  if (hides) {
    made.absent_ = made.loading_;
    const result<shared_bytes> flags = on.allocate(made.absent_.size(), allocation::zeroed);
    ROWPOOL_TRY(flags.status());
    made.absent_there_ = *flags;
  }
  return made;
}

bool slot_table::is_listed(std::int32_t pad_slot) {
  const auto listed = pad_slots_.find(in_pad(pad_slot).key);
  return listed != pad_slots_.end() && listed->second == pad_slot;
}

void slot_table::forget_in_pad(std::int32_t slot) {
  if (is_listed(slot)) {
    pad_slots_.erase(in_pad(slot).key);
    in_pad(slot).dirty = false;
  }
}

std::int32_t slot_table::add_to_pad(const row_key& key) {
  if (free_pad_slots_.empty()) {
    free_pad_slots_.push_back(ways() + static_cast<std::int32_t>(pad_.size()));
    pad_.emplace_back();
  }
  const std::int32_t slot = free_pad_slots_.back();
  free_pad_slots_.pop_back();
  in_pad(slot) = {key, 1, ways_.now(), false};
  pad_slots_.emplace(key, slot);
  return slot;
}

status slot_table::lock_all() {
  for (; !unlocked_.empty(); unlocked_.pop_back()) {
    const pinned_slots& each = *unlocked_.back();
    ROWPOOL_TRY(cache::lock(*on_, ways_.directory(), {each.slots.twin(), to_size(each.count)}));
  }
  return {};
}

status slot_table::pin(const staged_request& input, std::int32_t cache_number, pinned_slots& pinned,
                       row_list& saves, row_list& loads, std::span<std::int64_t> missed) {
  pinned.count = 0;
  pinned.in_pad.clear();
  unlocked_.push_back(&pinned);
  const request_keys keys = input.keys();
  ROWPOOL_TRY(ways_.tick());
  ROWPOOL_TRY(pinned.slots.reserve(*on_, keys.positions + 1));
  const auto found = ways_.probe(keys, cache_number, pinned.slots.twin());
  ROWPOOL_TRY(found.status());
  pinned.count = found->counts.ways;
  const std::int32_t* hits = pinned.slots.host();
  pinned.awaits_others =
      loading_count_ > 0 &&
      (!on_->is_host() || std::any_of(hits, hits + pinned.count, [&](std::int32_t slot) -> bool {
        return loading_[to_size(slot)];
      }));
  ROWPOOL_TRY(found->misses.empty()
                  ? status{}
                  : take_misses(input, found->misses, pinned, saves, loads, missed));
  statistics_.requested += found->counts.hits + found->counts.misses;
  statistics_.distinct += pinned.count;
  statistics_.misses += std::ssize(loads.keys);
  statistics_.dirty_victims += std::ssize(saves.keys);
  return {};
}

status slot_table::take_misses(const staged_request& input, std::span<const missed_index> misses,
                               pinned_slots& pinned, row_list& saves, row_list& loads,
                               std::span<std::int64_t> missed) {
  const auto count = std::ssize(misses);
  ROWPOOL_TRY(changes_.reserve(*on_, 2 * count));
  // Each is a slot of the pad, or else the complement of its row's place among the loads.
  const std::span slots(changes_.host() + count, misses.size());
  std::vector<std::int32_t> places(std::bit_ceil(2 * misses.size()), cache::none);
  std::vector<std::int32_t> uses;
  for (std::size_t i = 0; i < misses.size(); ++i) {
    const row_key row{misses[i].key, input.features()[to_size(misses[i].feature)].to.space};
    changes_.host()[i] = misses[i].position;
    if (const auto shared = pad_slots_.empty() ? pad_slots_.end() : pad_slots_.find(row);
        shared != pad_slots_.end()) {
      slots[i] = shared->second;
      if (pad_row& own = in_pad(slots[i]); std::exchange(own.stamp, ways_.now()) != ways_.now()) {
        ++own.locks;
        pinned.in_pad.push_back(slots[i]);
        pinned.awaits_others = pinned.awaits_others || loading_[to_size(slots[i])];
      }
      continue;
    }
    ++missed[to_size(misses[i].feature)];
    std::size_t at = key_hash()(row) & (places.size() - 1);
    while (places[at] != cache::none && loads.keys[to_size(places[at])] != row) {
      at = (at + 1) & (places.size() - 1);
    }
    if (places[at] == cache::none) {
      places[at] = static_cast<std::int32_t>(uses.size());
      loads.keys.push_back(row);
      uses.push_back(0);
    }
    ++uses[to_size(places[at])];
    slots[i] = ~places[at];
  }

  std::int32_t* added = std::ranges::copy(pinned.in_pad, pinned.slots.host() + pinned.count).out;
  ROWPOOL_TRY(lock_all());
  const auto placed = ways_.place(loads.keys, uses, true, saves);
  ROWPOOL_TRY(placed.status());
  for (std::size_t i = 0; i < loads.keys.size(); ++i) {
    const bool has_way = is_below((*placed)[i], ways());
    const std::int32_t slot = *added++ =
        loads.slots.emplace_back(has_way ? (*placed)[i] : add_to_pad(loads.keys[i]));
    if (!has_way) {
      pinned.in_pad.push_back(slot);
      ++statistics_.conflicts;
    }
    loading_[to_size(slot)] = true;
    ++loading_count_;
  }
  const std::int64_t hits = std::exchange(pinned.count, added - pinned.slots.host());
  ROWPOOL_TRY(pinned.slots.upload(*on_, pinned.count - hits, hits));
  for (std::int32_t& slot : slots) {
    slot = slot >= 0 ? slot : loads.slots[to_size(~slot)];
  }
  return scatter(*on_, changes_, count, input.keys().slots, input.keys().positions);
}

status slot_table::loaded(std::span<const std::int32_t> slots,
                          std::span<const std::int32_t> absent) {
  loading_count_ -= slots.size();
  for (const std::int32_t slot : slots) {
    loading_[to_size(slot)] = false;
  }
  if (absent_.empty() || slots.empty()) {
    return {};
  }
  for (const auto& [some, value] : {std::pair(slots, false), {absent, true}}) {
    for (const std::int32_t slot : some) {
      absent_[to_size(slot)] = value;
    }
  }
  ROWPOOL_TRY(changes_.reserve(*on_, 2 * std::ssize(slots)));
  std::ranges::transform(slots, std::ranges::copy(slots, changes_.host()).out,
                         [&](std::int32_t slot) { return absent_[to_size(slot)] ? 1 : 0; });
  return scatter(*on_, changes_, std::ssize(slots), absent_there_.get(), std::ssize(absent_));
}

status slot_table::hide_absent(const staged_request& input, std::int32_t cache_number) const {
  if (absent_.empty()) {
    return {};
  }
  ROWPOOL_TRY(run_pass(
      *on_, hide_absent_rows{{input.keys().positions, 0}, cache_number, input.keys(), absent()}));
  return on_->wait();
}

std::optional<bool> slot_table::is_stored(std::int32_t slot) const {
  return slot == cache::none || loading_[to_size(slot)] ? std::nullopt
                                                        : std::optional(!absent_[to_size(slot)]);
}

row_list slot_table::loading() const {
  row_list rows;
  for (std::int32_t slot = 0; rows.slots.size() < loading_count_; ++slot) {
    if (loading_[to_size(slot)]) {
      rows.add(slot < ways() ? ways_.key_of(slot) : pad_[to_size(slot - ways())].key, slot);
    }
  }
  return rows;
}

result<std::span<const std::int32_t>> slot_table::list(const pinned_slots& pinned) const {
  ROWPOOL_TRY(pinned.slots.download(*on_, pinned.count));
  ROWPOOL_TRY(on_->wait());
  return std::span<const std::int32_t>(pinned.slots.host(), to_size(pinned.count));
}

status slot_table::release(const pinned_slots& pinned, row_list& saves) {
  for (const std::int32_t slot : pinned.in_pad) {
    if (pad_row& row = in_pad(slot); --row.locks == 0) {
      if (row.dirty) {
        saves.add(row.key, slot);
      }
      forget_in_pad(slot);
      free_pad_slots_.push_back(slot);
    }
  }
  if (std::erase(unlocked_, &pinned) > 0) {
    return {};
  }
  ROWPOOL_TRY(cache::unlock(*on_, ways_.directory(), {pinned.slots.twin(), to_size(pinned.count)}));
  return on_->wait();
}

status slot_table::note_update(const pinned_slots& pinned, usage* uses, std::int64_t step) {
  for (const std::int32_t slot : pinned.in_pad) {
    in_pad(slot).dirty = is_listed(slot) && (absent_.empty() || !absent_[to_size(slot)]);
  }
  ROWPOOL_TRY(run_pass(
      *on_, detail::note_update{
                {pinned.count, 0}, ways_.directory(), pinned.slots.twin(), absent(), uses, step}));
  return on_->wait();
}

void slot_table::flush_pad(row_list& saves) {
  for (const auto& [key, slot] : pad_slots_) {
    if (std::exchange(in_pad(slot).dirty, false)) {
      saves.add(key, slot);
    }
  }
}

result<std::span<cached_row>> slot_table::find(std::span<const std::int64_t> keys,
                                               std::uint16_t space) {
  ROWPOOL_TRY(lock_all());
  const auto found = ways_.find(keys, space);
  for (std::size_t i = 0; found && !pad_slots_.empty() && i < keys.size(); ++i) {
    if (const auto listed = pad_slots_.find({keys[i], space}); listed != pad_slots_.end()) {
      (*found)[i] = {listed->second, true, in_pad(listed->second).dirty};
    }
  }
  return found;
}

status slot_table::forget(std::span<const std::int32_t> slots) {
  for (const std::int32_t slot : slots) {
    if (slot >= ways()) {
      forget_in_pad(slot);
    }
  }
  return ways_.forget(slots);
}

status slot_table::forget_all() {
  pad_slots_.clear();
  for (pad_row& row : pad_) {
    row.dirty = false;
  }
  return ways_.forget_all();
}

}  // namespace rowpool::storage::detail
