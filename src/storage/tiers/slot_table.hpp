#pragma once

// Which rows one cache and its scratch pad hold, and for whom. It moves no rows.
//
// The ways are in the executor's memory, where hits are resolved. The scratch pad's list is on the
// host, which sees the misses anyway.

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include <rowpool/storage/detail/staged_request.hpp>

#include "src/storage/tiers/way_table.hpp"

namespace rowpool::storage::detail {

/// The slots of one cache that a batch keeps from being evicted.
struct pinned_slots {
  twin_array<std::int32_t> slots;  ///< Distinct, and in the executor's memory.
  std::int64_t count = 0;
  std::vector<std::int32_t> in_pad;  ///< Some of them.
  bool awaits_others = false;        ///< Whether an earlier batch may still be loading one of them.
};

/// Batches share a row of the scratch pad as they do a way, so no row is ever in two places. The
/// caller makes one call at a time, and moves the rows in the order that they were listed.
class slot_table {
 public:
  /// With `hides`, rows that the store lacks read as padding.
  static result<slot_table> make(const device& on, const table_group& group, cache::policy policy,
                                 bool hides);

  [[nodiscard]] std::int32_t ways() const { return ways_.size(); }
  [[nodiscard]] const cache::statistics& statistics() const { return statistics_; }

  /// Writes and pins a slot for each of the request's keys in this cache. The `saves` must come
  /// before the `loads`. It adds to each feature's count of `missed` indices.
  status pin(const staged_request& input, std::int32_t cache_number, pinned_slots& pinned,
             row_list& saves, row_list& loads, std::span<std::int64_t> missed);
  /// The rows of `absent` are not in the store. They are among `slots`.
  status loaded(std::span<const std::int32_t> slots, std::span<const std::int32_t> absent);
  /// Turns the slots of absent rows into `padding_slot`.
  status hide_absent(const staged_request& input, std::int32_t cache_number) const;
  /// Whether the store has a slot's row, if the cache knows.
  [[nodiscard]] std::optional<bool> is_stored(std::int32_t slot) const;
  /// On the host, the rows that have been placed and not yet loaded.
  [[nodiscard]] row_list loading() const;
  result<std::span<const std::int32_t>> list(const pinned_slots& pinned) const;

  /// Lists the dirty rows that leave the scratch pad.
  status release(const pinned_slots& pinned, row_list& saves);

  /// Marks a batch's rows dirty, and counts their use if `uses` is given.
  status note_update(const pinned_slots& pinned, usage* uses, std::int64_t step);

  /// These list dirty rows, and count them as clean.
  status flush_ways(std::int32_t first_set, std::int32_t sets, row_list& saves) {
    return ways_.flush(first_set, sets, saves);
  }
  void flush_pad(row_list& saves);

  /// The result lasts until the next call.
  result<std::span<cached_row>> find(std::span<const std::int64_t> keys, std::uint16_t space);

  /// Later batches miss the rows. Those that hold one keep it, and it is never saved.
  status forget(std::span<const std::int32_t> slots);
  status forget_all();

 private:
  struct pad_row {
    row_key key;
    std::int32_t locks;
    std::uint32_t stamp;
    bool dirty;
  };

  struct key_hash {
    std::size_t operator()(const row_key& row) const {
      return scramble(static_cast<std::uint64_t>(row.key) + (std::uint64_t{row.space} << 48));
    }
  };

  slot_table(const device& on, way_table ways) : on_(&on), ways_(std::move(ways)) {}

  pad_row& in_pad(std::int32_t slot) { return pad_[to_size(slot - ways())]; }
  bool is_listed(std::int32_t pad_slot);
  void forget_in_pad(std::int32_t slot);
  std::int32_t add_to_pad(const row_key& key);
  status lock_all();
  status take_misses(const staged_request& input, std::span<const missed_index> misses,
                     pinned_slots& pinned, row_list& saves, row_list& loads,
                     std::span<std::int64_t> missed);
  [[nodiscard]] const std::uint8_t* absent() const {
    return reinterpret_cast<const std::uint8_t*>(absent_there_.get());
  }

  const device* on_;
  way_table ways_;
  cache::statistics statistics_;
  /// The ways of these batches are locked only once a miss looks for a victim, which may be never.
  std::vector<const pinned_slots*> unlocked_;
  std::vector<bool> loading_;  ///< By slot, as are the next two if rows are hidden.
  std::vector<bool> absent_;
  shared_bytes absent_there_;
  std::size_t loading_count_ = 0;
  std::vector<pad_row> pad_;
  std::vector<std::int32_t> free_pad_slots_;
  std::unordered_map<row_key, std::int32_t, key_hash> pad_slots_;
  twin_array<std::int32_t> changes_;  ///< Some places in an array, and then their new values.
};

}  // namespace rowpool::storage::detail
