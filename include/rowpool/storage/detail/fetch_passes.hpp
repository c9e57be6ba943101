#pragma once

// The passes of cached tables, which move rows between a cache and tables that its processor can
// reach. A map gives the slot of each key, and is the tables' remapping.

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/pieces.hpp>
#include <rowpool/cache/directory.hpp>
#include <rowpool/core/detail/byte_rows.hpp>
#include <rowpool/lookup/vbe_layout.hpp>
#include <rowpool/storage/detail/request_passes.hpp>

namespace rowpool::storage::detail {

/// Beyond any cache, so that a lookup of an id that was not fetched is a fault.
inline constexpr std::int32_t not_fetched = 0x7FFF'FFFF;

/// An item is an index. A bad one asks for row 0, which some bounds policies read.
struct list_wanted : for_items {
  const route* routes;
  std::int64_t features;
  std::int32_t cache_number;
  index_span indices;
  index_span offsets;  ///< Empty if there is one feature.
  vbe_part part;
  std::int64_t batch;  ///< If that is a placeholder.
  std::int64_t* keys;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    const route& to =
        routes[last_at_most(offsets.empty() ? 1 : features, i, [this](std::int64_t f) {
          return offsets[clamp(part.valid() ? part.first_bag(f) : f * batch, 0,
                               offsets.size() - 1)];
        })];
    const routed_index found = to.take(indices[i], bounds_policy::ignore);
    keys[i] = to.cache == cache_number && found.slot == 0 ? found.key : cache::none;
  }
};

/// An item is a key.
struct unmap_rows : for_items {
  std::int32_t* map;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t key) const { map[key] = not_fetched; }
};

/// One of a table's arrays, whose entries lie at `offset` in the slots.
struct backing_array {
  byte_rows rows;
  std::int64_t offset;
  std::int64_t grain;
};

struct backing_table {
  static constexpr int array_count = 4;

  std::int64_t first_key;
  bool is_trained;
  backing_array arrays[array_count];  ///< Its codes, scales, biases and optimizer state.
};

struct backed_slots {
  const backing_table* tables;
  std::int64_t table_count;
  byte_rows slots;
  std::int64_t* held;  ///< Each slot's key plus 1, or 0.
  std::int64_t* ids;   ///< And its id, for stochastic rounding.
  std::int32_t* map;

  /// Saves a slot's row, if it may have been trained.
  template <class Team>
  ROWPOOL_HOST_DEVICE void save(std::int64_t slot, bool leaves) const {
    const std::int64_t key = held[slot] - 1;
    Team::sync();
    if (key < 0) {
      return;
    }
    if (const backing_table& table = table_of(key); table.is_trained) {
      move<Team>(table, key, slot, false);
    }
    if (leaves && Team::lane() == 0) {
      map[key] = not_fetched;
      held[slot] = 0;
    }
  }

  template <class Team>
  ROWPOOL_HOST_DEVICE void load(std::int64_t key, std::int32_t slot) const {
    const backing_table& table = table_of(key);
    move<Team>(table, key, slot, true);
    if (Team::lane() == 0) {
      map[key] = slot;
      held[slot] = key + 1;
      ids[slot] = key - table.first_key;
    }
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE const backing_table& table_of(std::int64_t key) const {
    return tables[last_at_most(table_count, key,
                               [this](std::int64_t t) { return tables[t].first_key; })];
  }

  template <class Team>
  ROWPOOL_HOST_DEVICE void move(const backing_table& table, std::int64_t key, std::int64_t slot,
                                bool loads) const {
    ROWPOOL_ROLLED
    for (const backing_array& each : table.arrays) {
      for (std::int64_t at = Team::lane() * each.grain; at < each.rows.bytes;
           at += Team::size * each.grain) {
        std::byte* outer = each.rows.row(key - table.first_key) + at;
        std::byte* inner = slots.row(slot) + each.offset + at;
        copy_piece(loads ? inner : outer, loads ? outer : inner, each.grain);
      }
    }
  }
};

/// An item is a slot, from `first` on.
struct write_back : for_teams {
  backed_slots cache;
  std::int64_t first;
  bool leaves;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t item) const {
    cache.save<Team>(first + item, leaves);
  }
};

/// An item is a miss, if there are so many. No victim is one of the batch's rows.
struct fetch_rows : for_teams {
  backed_slots cache;
  const std::int64_t* count;
  const std::int64_t* keys;
  const std::int32_t* slots;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t miss) const {
    if (miss < *count) {
      cache.save<Team>(slots[miss], true);
      Team::sync();
      cache.load<Team>(keys[miss], slots[miss]);
    }
  }
};

}  // namespace rowpool::storage::detail
