#pragma once

// Reads a table that is being trained, wherever it is.

#include <mutex>
#include <span>
#include <vector>

#include <rowpool/train/detail/hashed_state.hpp>

#include "src/io/any_memory.hpp"
#include "src/io/format.hpp"

namespace rowpool::io::detail {

/// Waits for the updates of a table that tracks its changes, and returns `use(record)` once the log
/// has them all.
template <class Use>
std::invoke_result_t<Use, train::change_record&> with_changes(const trained_table& table,
                                                              const Use& use) {
  any_memory memory;
  train::change_record& record = *internals::state_of(table).changes;
  const std::lock_guard lock(record.mutex);
  const auto place = memory.await("the record of changes", record.bits());
  ROWPOOL_TRY(place ? record.fold(**place) : place.status());
  return use(record);
}

inline bool tracks_changes(const trained_table& table) {
  return internals::state_of(table).changes != nullptr;
}

/// Packs the rows of some ids of one of a table's arrays into `to`. A hashed table must have them.
inline status take_rows(const trained_table& table, const device& on, const byte_rows& array,
                        std::span<const std::int64_t> ids, std::byte* to) {
  const train::hashed_state* hashed = train::hashed_state_of(table);
  std::vector<std::int64_t> rows(hashed != nullptr ? ids.size() : 0);
  if (hashed != nullptr) {
    hashed->directory().buckets.on_host.buckets().for_each_of(
        ids, [&](std::int64_t i, std::int64_t id) { rows.data()[i] = hashed->row_of(id); });
  }
  return move_rows_now(on, row_move::take, array, hashed != nullptr ? rows : ids, to);
}

}  // namespace rowpool::io::detail
