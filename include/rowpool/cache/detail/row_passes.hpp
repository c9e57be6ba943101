#pragma once

// The cache's passes over rows of bytes. Those that follow `check_slots` also pass over a bad slot,
// since a captured graph with no fault record runs without it.

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/pieces.hpp>
#include <rowpool/cache/detail/key_passes.hpp>
#include <rowpool/core/detail/byte_rows.hpp>

namespace rowpool::cache::detail {

/// Each entry in use is below `limit`.
struct check_slots : for_items {
  operand name;
  index_span values;
  prefix used;
  std::int64_t limit;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t i) const {
    return i < used.size() && values[i] >= limit;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t i) const {
    return bad_entry(name, i, values[i], -int64_max, limit - 1);
  }
};

/// Copies between row i of `listed` and row `slots[i]` of `slotted`. An item is a piece of a row.
struct copy_slot_rows : for_items {
  byte_rows slotted;
  byte_rows listed;
  index_span slots;
  prefix used;
  bool puts;
  std::int64_t piece_bytes;
  int shift;  ///< A row has 2^`shift` items, of which the last may have no piece.

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t piece) const {
    const std::int64_t i = piece >> shift;
    const std::int64_t start = (piece - (i << shift)) * piece_bytes;
    if (start >= listed.bytes || i >= used.size() || slots[i] < 0 || slots[i] >= slotted.rows) {
      return;
    }
    std::byte* to = (puts ? slotted.row(slots[i]) : listed.row(i)) + start;
    const std::byte* from = (puts ? listed.row(i) : slotted.row(slots[i])) + start;
    copy_piece(to, from, piece_bytes);
  }
};

struct locate_rows : for_items {
  byte_rows cached;
  byte_rows pad;
  index_span slots;
  index_span inverse;
  void** addresses;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t entry = inverse.empty() ? i : inverse[i];
    const std::int64_t slot = entry >= 0 && entry < slots.size() ? slots[entry] : none;
    if (slot < 0 || slot - cached.rows >= pad.rows) {
      addresses[i] = nullptr;
    } else {
      addresses[i] = slot < cached.rows ? cached.row(slot) : pad.row(slot - cached.rows);
    }
  }
};

}  // namespace rowpool::cache::detail
