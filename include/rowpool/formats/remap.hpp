#pragma once

#include <cstdint>
#include <iterator>
#include <limits>
#include <span>
#include <vector>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/index_span.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool {

/// The index of a pruned row: it adds nothing to a bag, and counts in a mean.
inline constexpr std::int64_t pruned = -1;

/// How a `row_remap` keeps its entries.
enum class remap_kind : std::uint8_t { none, array, hash };

/// Maps the ids of a table as it was trained to the rows that pruning kept. Owns nothing.
struct row_remap {
  remap_kind kind = remap_kind::none;
  index_span entries{};  ///< An array's rows, or a hash map's (id, row) pairs, flattened.
  std::int64_t ids = 0;  ///< Valid ids are below this.
};

/// Id i reads row `rows[i]`, which may be `pruned`. An empty array is no remapping, as in FBGEMM.
constexpr row_remap remap_by_array(index_span rows) {
  return {rows.empty() ? remap_kind::none : remap_kind::array, rows, rows.size()};
}

/// Looks ids below `ids` up in FBGEMM's hash layout, which `fill_remap_hash` writes. An id that is
/// absent is pruned. No slots is no remapping, as in FBGEMM.
constexpr row_remap remap_by_hash(index_span slots, std::int64_t ids) {
  return {slots.empty() ? remap_kind::none : remap_kind::hash, slots, ids};
}

/// A plan keeps the pointer, which a temporary would leave dangling.
template <class T>
void remap_by_array(const std::vector<T>&& rows) = delete;
template <class T>
void remap_by_hash(const std::vector<T>&& slots, std::int64_t ids) = delete;

/// The length of a slot array, two entries a slot, that holds `kept_rows` at half load.
constexpr std::int64_t remap_hash_size(std::int64_t kept_rows) {
  return 2 * detail::round_up(kept_rows > 0 ? 2 * kept_rows : 1, 32);
}

namespace detail {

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
  do {
    const std::int64_t key = slots[2 * slot];
    if (key == id || key == empty_slot) {
      return slot;
    }
    slot = slot + 1 == capacity ? 0 : slot + 1;
  } while (slot != home);
  return -1;
}

/// The row of a valid id: `pruned`, or whatever the map holds, which the caller must check.
ROWPOOL_HOST_DEVICE inline std::int64_t remapped_row(const row_remap& remap, std::int64_t id) {
  if (remap.kind != remap_kind::hash) {
    return remap.kind == remap_kind::array ? remap.entries[id] : id;
  }
  const std::int64_t slot = find_slot(remap.entries, id, home_slot(remap.entries, id));
  return slot >= 0 && remap.entries[2 * slot] == id ? remap.entries[2 * slot + 1] : pruned;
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
    if (id_at(i) < 0 || id_at(i) > largest || rows[i] < pruned || rows[i] > largest) {
      return invalid("entry ", i, " maps id ", id_at(i), " to row ", rows[i],
                     "; expected both from 0 to ", largest, ", or row -1");
    }
    kept += rows[i] != pruned ? 1 : 0;
  }
  if (slots.size() % 2 != 0 || std::ssize(slots) / 2 <= kept) {
    return invalid("slots has ", slots.size(), " entries; expected an even number above ", 2 * kept,
                   ", such as remap_hash_size(", kept, ")");
  }
  for (Entry& entry : slots) {
    entry = empty_slot;
  }
  for (std::int64_t i = 0; i < rows.size(); ++i) {
    if (rows[i] != pruned) {
      Entry* slot = slots.data() + 2 * find_slot(slots, id_at(i), home_slot(slots, id_at(i)));
      slot[0] = static_cast<Entry>(id_at(i));
      slot[1] = static_cast<Entry>(rows[i]);
    }
  }
  return {};
}

}  // namespace detail

/// Fills a hash map in host memory so that id `ids[i]`, or i if `ids` is empty, reads `rows[i]`.
/// Pruned rows are left out, and a repeated id keeps its last row. An error changes nothing.
inline status fill_remap_hash(std::span<std::int32_t> slots, index_span rows, index_span ids = {}) {
  return detail::fill_remap_hash(slots, ids, rows);
}
inline status fill_remap_hash(std::span<std::int64_t> slots, index_span rows, index_span ids = {}) {
  return detail::fill_remap_hash(slots, ids, rows);
}

}  // namespace rowpool
