#pragma once

// Which rows one cache and its scratch pad hold, and for whom. It moves no rows.

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include <rowpool/cache.hpp>
#include <rowpool/cache/detail/sets.hpp>
#include <rowpool/core/detail/pages.hpp>

#include "src/storage/tiers/table_groups.hpp"

namespace rowpool::storage::detail {

/// Rows to move between the store and their slots.
struct row_list {
  std::vector<std::int64_t> keys;
  std::vector<std::int32_t> slots;

  void add(std::int64_t key, std::int32_t slot) {
    keys.push_back(key);
    slots.push_back(slot);
  }
};

/// The slots of one cache that a batch keeps from being evicted.
struct pinned_slots {
  std::vector<std::int32_t> slots;  ///< Distinct.
  bool awaits_others = false;       ///< Whether an earlier batch is still loading one of them.
  std::vector<std::int64_t> missed_keys;
  std::vector<std::int32_t*> missed_places;  ///< Where each one's slot is to be written.
};

/// Batches share a row of the scratch pad as they do a way, so no row is ever in two places. The
/// caller makes one call at a time, and moves the rows in the order that they were listed.
class slot_table {
 public:
  static result<slot_table> make(const table_group& group, cache::policy policy);

  [[nodiscard]] std::int32_t ways() const { return directory_.slots(); }
  [[nodiscard]] const cache::statistics& statistics() const { return *directory_.statistics; }

  void begin_batch(pinned_slots& fresh);

  /// Writes and pins the slots of the keys that hit, and notes the rest. A slot that is negative at
  /// first stays so.
  void pin_hits(std::span<const std::int64_t> keys, std::int32_t* slots, pinned_slots& pinned);

  /// Writes and pins slots for the keys that missed. Dirty victims must be saved before the misses
  /// are loaded.
  status place_misses(pinned_slots& pinned, row_list& saves, row_list& loads);
  /// The rows of `absent` are not in the store, and read as padding. They are among `slots`.
  void loaded(std::span<const std::int32_t> slots, std::span<const std::int32_t> absent);
  /// Turns the slots of absent rows into `padding_slot`.
  void hide_absent(std::span<std::int32_t> slots) const;
  /// Whether the store has a key's row, if the cache knows.
  [[nodiscard]] std::optional<bool> is_stored(std::int64_t key) const;
  /// The rows that have been placed and not yet loaded.
  [[nodiscard]] row_list loading() const;

  /// Lists the dirty rows that leave the scratch pad.
  void release(const pinned_slots& pinned, row_list& saves);

  void mark_dirty(const pinned_slots& pinned);

  /// Lists all dirty rows, and counts them as clean.
  status flush(row_list& saves);

  /// A key's slot, or `cache::none`.
  [[nodiscard]] std::int32_t find(std::int64_t key) const;
  [[nodiscard]] bool is_pinned(std::int32_t slot) const { return entry(slot).locks > 0; }
  [[nodiscard]] bool is_dirty(std::int32_t slot) const { return entry(slot).dirty; }

  /// Later batches miss the row. Those that hold it keep it, and it is never saved.
  void forget(std::int32_t slot);
  void forget_all();

 private:
  using way = cache::detail::way;

  slot_table() = default;

  [[nodiscard]] const way& entry(std::int32_t slot) const;
  way& entry(std::int32_t slot);
  [[nodiscard]] bool is_listed(std::int32_t slot) const;
  static bool pin(way& found, std::uint32_t now);
  std::int32_t find_in_pad(std::int64_t key, std::int32_t* place, pinned_slots& pinned) const;
  std::int32_t add_to_pad(std::int64_t key);
  status list_distinct(std::span<const std::int64_t> keys, const cache::distinct_keys& out,
                       std::span<std::byte> room) const;
  result<std::span<std::byte>> workspace(std::int64_t entries);

  rowpool::detail::shared_bytes memory_;
  cache::directory directory_;
  std::uint32_t now_ = 0;
  bool is_hashed_ = false;
  std::vector<bool> loading_;  ///< By slot, as is the next.
  std::vector<bool> absent_;
  std::size_t loading_count_ = 0;
  std::vector<way> pad_;
  std::vector<std::int32_t> free_pad_slots_;
  std::unordered_map<std::int64_t, std::int32_t> pad_slots_;
  std::vector<std::byte> workspace_;
};

}  // namespace rowpool::storage::detail
