#include "src/storage/tiers/way_table.hpp"

#include <algorithm>
#include <array>

#include <rowpool/backend/detail/run_pass.hpp>

namespace rowpool::storage::detail {

result<way_table> way_table::make(const device& on, std::int64_t rows, cache::policy policy) {
  const result<std::int64_t> bytes = cache::directory_bytes(rows, policy);
  ROWPOOL_TRY(bytes.status());
  const result<shared_bytes> memory = on.allocate(to_size(*bytes), allocation::zeroed_huge);
  ROWPOOL_TRY(memory.status());
  way_table made;
  made.on_ = &on;
  made.memory_ = *memory;
  made.directory_ = cache::place_directory({memory->get(), to_size(*bytes)}, rows, policy).value();
  made.spaces_.resize(to_size(made.size()));
  ROWPOOL_TRY(made.counts_.reserve(on, 1));
  return made;
}

/// A stamp from 2^32 batches ago must not pass for the new batch's.
status way_table::tick() {
  if (++now_ != 0) {
    return {};
  }
  now_ = 1;
  ROWPOOL_TRY(run_pass(*on_, reset_ways{{size(), 0}, directory_, false}));
  return on_->wait();
}

/// As a `twin_array`, it frees nothing of a GPU's.
result<std::span<std::byte>> way_table::workspace(std::int64_t entries) {
  const result<std::int64_t> bytes = cache::workspace_bytes(*on_, entries);
  ROWPOOL_TRY(bytes.status());
  if (*bytes > workspace_bytes_) {
    const auto made = on_->allocate(to_size(2 * *bytes), allocation::zeroed);
    ROWPOOL_TRY(made.status());
    workspaces_.resize(on_->is_host() ? 0 : workspaces_.size());
    workspaces_.push_back(*made);
    workspace_bytes_ = 2 * *bytes;
  }
  return std::span(workspaces_.back().get(), to_size(workspace_bytes_));
}

/// For three lists of each kind, and a count.
status way_table::reserve(std::int64_t entries) {
  ROWPOOL_TRY(longs_.reserve(*on_, 3 * entries + 1));
  ROWPOOL_TRY(ints_.reserve(*on_, 3 * entries));
  return shorts_.reserve(*on_, entries);
}

/// Each key needs two cache lines, the second of which the first decides. Each kind is asked for in
/// a burst with nothing between, so that the misses of the TLB overlap.
probe_counts way_table::probe_on_host(const request_keys& input, std::int32_t cache_number,
                                      std::int32_t* ways) const {
  constexpr std::int64_t tile = 256;
  const cache::directory directory = directory_;
  const std::uint32_t now = now_;
  missed_index* misses = misses_.host();
  probe_counts counts;
  std::array<cache::detail::home, tile> homes;
  std::array<std::uint32_t, tile> candidates;
  std::array<std::int32_t, tile> likeliest;
  for (std::int32_t f = 0; f < input.features.count; ++f) {
    const request_feature& own = input.features.all[f];
    for (std::int64_t first = own.begin; own.to.cache == cache_number && first < own.end;
         first += tile) {
      const std::span keys(input.keys + first, to_size(std::min(tile, own.end - first)));
      std::int32_t* slots = input.slots + first;
      for (std::size_t i = 0; i < keys.size(); ++i) {
        homes[i] = cache::detail::home_of(directory, keys[i], own.to.space);
      }
      for (std::size_t i = 0; i < keys.size(); ++i) {
        __builtin_prefetch(directory.digests + homes[i].set);
      }
      for (std::size_t i = 0; i < keys.size(); ++i) {
        candidates[i] = cache::detail::candidates(directory, homes[i]);
        likeliest[i] = cache::detail::first_slot(homes[i].set, candidates[i] | 1U << 31);
      }
      for (std::size_t i = 0; i < keys.size(); ++i) {
        __builtin_prefetch(directory.entries + likeliest[i], 1);
      }
      for (std::size_t i = 0; i < keys.size(); ++i) {
        if (slots[i] < 0) {
          continue;
        }
        const std::int32_t slot =
            cache::detail::find_among(directory, homes[i].set, candidates[i], keys[i]);
        if (slot >= 0) [[likely]] {
          // With skewed ids, a branch on whether the way is new to the batch would be a coin toss.
          slots[i] = ways[counts.ways] = slot;
          counts.ways += use_way(directory.entries[slot], now) ? 1 : 0;
          ++counts.hits;
        } else {
          misses[counts.misses++] = {keys[i], static_cast<std::int32_t>(slots + i - input.slots),
                                     f};
        }
      }
    }
  }
  return counts;
}

result<way_table::probed> way_table::probe(const request_keys& input, std::int32_t cache_number,
                                           std::int32_t* ways) {
  ROWPOOL_TRY(misses_.reserve(*on_, input.positions));
  probe_counts& counts = *counts_.host();
  if (on_->is_host()) {
    counts = probe_on_host(input, cache_number, ways);
  } else {
    counts = {};
    ROWPOOL_TRY(counts_.upload(*on_, 1));
    ROWPOOL_TRY(run_pass(*on_, probe_keys{{ceil_div(input.positions, probe_keys::share), 0},
                                          directory_,
                                          cache_number,
                                          now_,
                                          input,
                                          counts_.twin(),
                                          ways,
                                          misses_.twin()}));
    ROWPOOL_TRY(counts_.download(*on_, 1));
    ROWPOOL_TRY(on_->wait());
    ROWPOOL_TRY(misses_.download(*on_, counts.misses));
    ROWPOOL_TRY(on_->wait());
  }
  return probed{counts, {misses_.host(), to_size(counts.misses)}};
}

result<std::span<const std::int32_t>> way_table::place(std::span<const row_key> keys,
                                                       std::span<const std::int32_t> uses,
                                                       bool locks, row_list& victims) {
  const std::size_t size = keys.size();
  const auto count = std::ssize(keys);
  const auto room = workspace(count);
  ROWPOOL_TRY(room ? reserve(count) : room.status());
  std::ranges::transform(keys, longs_.host(), &row_key::key);
  std::ranges::transform(keys, shorts_.host(), &row_key::space);
  std::ranges::copy(uses, ints_.host());
  ROWPOOL_TRY(longs_.upload(*on_, count));
  ROWPOOL_TRY(shorts_.upload(*on_, count));
  ROWPOOL_TRY(ints_.upload(*on_, std::ssize(uses)));
  std::int64_t* longs = longs_.twin();
  std::int32_t* ints = ints_.twin();
  ROWPOOL_TRY(cache::detail::populate(
      *on_, directory_, {{longs, size}, nullptr, {ints, uses.size()}},
      {{ints + size, size},
       {longs + 2 * size + 1, size},
       {ints + 2 * size, size},
       {longs + size + 1, size},
       longs + size},
      {now_, locks, *room}, {.takes_negative = true, .spaces = shorts_.twin()}));
  ROWPOOL_TRY(longs_.download(*on_, count + 1, count));
  ROWPOOL_TRY(ints_.download(*on_, 2 * count, count));
  ROWPOOL_TRY(on_->wait());

  const std::span<const std::int32_t> slots(ints_.host() + size, size);
  for (std::int64_t miss = 0; miss < longs_.host()[size]; ++miss) {
    if (const std::int64_t old = longs_.host()[count + 1 + miss]; old != cache::none) {
      const std::int32_t slot = ints_.host()[2 * count + miss];
      victims.add({old, spaces_[to_size(slot)]}, slot);
    }
  }
  for (std::size_t i = 0; i < size; ++i) {
    if (is_below(slots[i], this->size())) {
      spaces_[to_size(slots[i])] = keys[i].space;
    }
  }
  return slots;
}

result<std::span<cached_row>> way_table::find(std::span<const std::int64_t> keys,
                                              std::uint16_t space) {
  const auto count = std::ssize(keys);
  ROWPOOL_TRY(longs_.reserve(*on_, count));
  ROWPOOL_TRY(found_.reserve(*on_, count));
  std::ranges::copy(keys, longs_.host());
  ROWPOOL_TRY(longs_.upload(*on_, count));
  ROWPOOL_TRY(
      run_pass(*on_, find_cached{{count, 0}, directory_, longs_.twin(), space, found_.twin()}));
  ROWPOOL_TRY(found_.download(*on_, count));
  ROWPOOL_TRY(on_->wait());
  return std::span(found_.host(), keys.size());
}

status way_table::forget(std::span<const std::int32_t> slots) {
  if (slots.empty()) {
    return {};
  }
  ROWPOOL_TRY(ints_.reserve(*on_, std::ssize(slots)));
  std::ranges::copy(slots, ints_.host());
  ROWPOOL_TRY(ints_.upload(*on_, std::ssize(slots)));
  ROWPOOL_TRY(cache::forget(*on_, directory_, {ints_.twin(), slots.size()}));
  return on_->wait();
}

status way_table::forget_all() const {
  ROWPOOL_TRY(run_pass(*on_, reset_ways{{size(), 0}, directory_, true}));
  return on_->wait();
}

status way_table::flush(std::int32_t first_set, std::int32_t sets, row_list& saves) {
  cache::directory part = directory_;
  part.digests += first_set;
  part.entries += std::ptrdiff_t{first_set} * cache::ways;
  part.sets = std::min(sets, directory_.sets - first_set);
  const std::size_t most = to_size(part.slots());
  const auto room = workspace(part.sets);
  ROWPOOL_TRY(room ? reserve(part.slots() / 3 + 1) : room.status());
  ROWPOOL_TRY(cache::flush(*on_, part, {longs_.twin() + 1, most}, {ints_.twin(), most},
                           longs_.twin(), *room));
  ROWPOOL_TRY(longs_.download(*on_, 1));
  ROWPOOL_TRY(on_->wait());
  const std::int64_t count = *longs_.host();
  ROWPOOL_TRY(longs_.download(*on_, count, 1));
  ROWPOOL_TRY(ints_.download(*on_, count));
  ROWPOOL_TRY(on_->wait());
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int32_t slot = first_set * cache::ways + ints_.host()[i];
    saves.add({longs_.host()[1 + i], spaces_[to_size(slot)]}, slot);
  }
  return {};
}

}  // namespace rowpool::storage::detail
