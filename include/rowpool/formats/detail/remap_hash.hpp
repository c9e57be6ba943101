#pragma once

// FBGEMM's hash map from ids to rows: (id, row) pairs with linear probing.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <span>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/index_span.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::detail {

inline constexpr std::int64_t empty_slot = -1;

/// The first slot to probe: MurmurHash3's finalizer, at the width of the slots' type.
ROWPOOL_HOST_DEVICE inline std::int64_t home_slot(const index_span& slots, std::int64_t id) {
  const auto capacity = static_cast<std::uint64_t>(slots.size() / 2);
  if (slots.element_bytes() == 4) {
    auto hash = static_cast<std::uint32_t>(id);
    hash = (hash ^ (hash >> 16)) * 0x85EB'CA6BU;
    hash = (hash ^ (hash >> 13)) * 0xC2B2'AE35U;
    return static_cast<std::int64_t>((hash ^ (hash >> 16)) % capacity);
  }
  return static_cast<std::int64_t>(scramble(static_cast<std::uint64_t>(id)) % capacity);
}

/// The slot that holds `id`, else the empty one that would, else -1 if the map is full.
ROWPOOL_HOST_DEVICE inline std::int64_t find_slot(const index_span& slots, std::int64_t id,
                                                  std::int64_t home) {
  const std::int64_t capacity = slots.size() / 2;
  std::int64_t slot = home;
  ROWPOOL_ROLLED
  do {
    const std::int64_t key = slots[2 * slot];
    if (key == id || key == empty_slot) {
      return slot;
    }
    slot = slot + 1 == capacity ? 0 : slot + 1;
  } while (slot != home);
  return -1;
}

template <index_type Entry>
status fill_remap_hash(std::span<Entry> slots, index_span ids, index_span rows) {
  const auto id_at = [&](std::int64_t i) { return ids.empty() ? i : ids[i]; };
  constexpr std::int64_t largest = std::numeric_limits<Entry>::max();
  if (!ids.empty() && ids.size() != rows.size()) {
    return invalid("there are ", ids.size(), " ids but ", rows.size(), " rows; expected as many");
  }
  std::int64_t kept = 0;
  for (std::int64_t i = 0; i < rows.size(); ++i) {
    if (id_at(i) < 0 || id_at(i) > largest || rows[i] < -1 || rows[i] > largest) {
      return invalid("entry ", i, " maps id ", id_at(i), " to row ", rows[i],
                     "; expected both from 0 to ", largest, ", or row -1");
    }
    kept += rows[i] >= 0 ? 1 : 0;
  }
  if (slots.size() % 2 != 0 || std::ssize(slots) / 2 <= kept) {
    return invalid("slots has ", slots.size(), " entries; expected an even number above ", 2 * kept,
                   ", such as remap_hash_size(", kept, ")");
  }
  std::fill(slots.begin(), slots.end(), Entry{empty_slot});
  for (std::int64_t i = 0; i < rows.size(); ++i) {
    if (rows[i] >= 0) {
      Entry* slot = slots.data() + 2 * find_slot(slots, id_at(i), home_slot(slots, id_at(i)));
      slot[0] = static_cast<Entry>(id_at(i));
      slot[1] = static_cast<Entry>(rows[i]);
    }
  }
  return {};
}

}  // namespace rowpool::detail
