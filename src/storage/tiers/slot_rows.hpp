#pragma once

// The rows of one cache and its scratch pad, and their way to and from the store.

#include <cstdint>
#include <span>
#include <vector>

#include <rowpool/storage/detail/mover.hpp>

#include "src/storage/tiers/slot_table.hpp"
#include "src/storage/tiers/store_lease.hpp"

namespace rowpool::storage::detail {

/// `save` and `load` are for one thread.
class slot_rows {
 public:
  static result<slot_rows> make(const table_group& group, std::int64_t slots, mover& moves,
                                store_lease& store);

  [[nodiscard]] const table_group& group() const { return group_; }

  /// The slots, as each of the group's tables.
  [[nodiscard]] trained_table as_table() const;
  [[nodiscard]] bool is_trained() const { return trained_; }

  status save(const row_list& rows);

  /// With `unseen_rows::error`, it lists the rows that the store lacks and loads the others.
  status load(const row_list& rows, unseen_rows unseen, row_list& absent);

  /// Null unless it is tracked. It stays on the host, and joins a record as that is saved.
  [[nodiscard]] usage* usage_of(std::int32_t slot) const;

 private:
  using rows_view = mover::rows;

  slot_rows(const table_group& group, mover& moves, store_lease& store);

  [[nodiscard]] rows_view cached() const;
  [[nodiscard]] rows_view staged(std::size_t count) const;
  std::span<const std::int32_t> stage(const row_list& rows, std::size_t first);
  std::vector<rows_to_read> by_table(const row_list& rows, std::size_t first, std::size_t count);

  table_group group_;
  mover* mover_;
  store_lease* store_;
  bool trained_;
  std::int64_t record_bytes_;
  std::int64_t stride_;
  std::int64_t slots_ = 0;
  std::size_t chunk_rows_ = 0;  ///< That are moved at once.
  rowpool::detail::shared_bytes rows_;
  rowpool::detail::shared_bytes ids_;  ///< Of each slot, for stochastic rounding.
  rowpool::detail::shared_bytes usage_;
  rowpool::detail::shared_bytes staged_rows_;
  rowpool::detail::shared_bytes staged_ids_;
  rowpool::detail::shared_bytes staged_slots_;
  std::vector<std::uint8_t> found_;
};

/// Counts one more use, at `step`.
inline void note_use(usage& row, std::int64_t step) {
  row = {static_cast<std::uint32_t>(step), row.count + (row.count + 1 != 0 ? 1 : 0)};
}

}  // namespace rowpool::storage::detail
