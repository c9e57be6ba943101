#pragma once

// The rows of one cache and its scratch pad, and their way to and from the store.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <rowpool/storage/detail/mover.hpp>

#include "src/storage/tiers/host_cache.hpp"
#include "src/storage/tiers/store_lease.hpp"

namespace rowpool::storage::detail {

/// The calls that are not const are for one thread.
class slot_rows {
 public:
  static result<slot_rows> make(const table_group& group, std::int64_t slots, cache::policy policy,
                                mover& moves, store_lease& store);

  [[nodiscard]] const table_group& group() const { return group_; }

  /// The slots, as each of the group's tables.
  [[nodiscard]] trained_table as_table() const;
  [[nodiscard]] bool is_trained() const { return trained_; }

  /// Of each slot, in the executor's memory. Null unless it is tracked.
  [[nodiscard]] usage* uses() const {
    return group_.record.tracks_usage ? reinterpret_cast<usage*>(usage_.get()) : nullptr;
  }
  status set_uses(std::span<const std::int32_t> slots, std::span<const usage> values);

  status save(const row_list& rows);

  /// With `unseen_rows::error`, it lists the rows that the store lacks and loads the others.
  /// Returns how many the host's cache had.
  result<std::int64_t> load(const row_reader& from, const row_list& rows, unseen_rows unseen,
                            row_list& absent);

  /// These come before the store's rows change in any other way than by `save`.
  void forget_copies(std::span<const std::int64_t> keys, std::uint16_t space);
  status forget_all_copies() { return copies_ ? copies_->forget_all() : status{}; }

 private:
  using rows_view = mover::rows;

  /// Some rows on their way, in memory that the device can reach. It works on one such chunk while
  /// the store does on the other.
  struct chunk {
    std::vector<row_key> keys;
    std::byte* records = nullptr;
    std::int64_t* ids = nullptr;
    std::int32_t* slots = nullptr;
  };

  slot_rows(const table_group& group, mover& moves, store_lease& store);

  chunk& stage(const row_list& rows, std::size_t first);
  std::size_t take_copies(chunk& own);
  std::vector<rows_to_read> by_table(const chunk& own, std::size_t count);
  status queue_move(const chunk& own, bool puts) const;

  table_group group_;
  mover* mover_;
  store_lease* store_;
  bool trained_;
  std::int64_t record_bytes_;
  std::int64_t stride_;
  std::int64_t slots_ = 0;
  std::size_t chunk_rows_ = 0;
  shared_bytes rows_;
  shared_bytes ids_;  ///< Of each slot, for stochastic rounding.
  shared_bytes usage_;
  std::vector<shared_bytes> staging_;
  std::vector<chunk> chunks_;
  std::vector<std::uint8_t> found_;
  std::optional<host_cache> copies_;
};

}  // namespace rowpool::storage::detail
