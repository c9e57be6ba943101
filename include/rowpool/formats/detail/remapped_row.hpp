#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <rowpool/formats/detail/key_buckets.hpp>
#include <rowpool/formats/detail/remap_hash.hpp>
#include <rowpool/formats/detail/shared_rows.hpp>
#include <rowpool/formats/remap.hpp>

namespace rowpool::detail {

inline constexpr std::array<std::string_view, 5> unknown_names = {"skip", "count", "default_row",
                                                                  "fault", "shared_rows"};

/// What an id reads that a `key_index` lacks: a row, `pruned`, or for a fault `int64_max`.
ROWPOOL_HOST_DEVICE inline std::int64_t row_of_unknown(const row_remap& keys, std::int64_t id) {
  switch (keys.unknown) {
    case unknown_id::default_row: return keys.default_row;
    case unknown_id::fault: return int64_max;
    case unknown_id::shared_rows: return shared_row(keys, id);
    default: return pruned;
  }
}

/// The row of a valid id: `pruned`, or whatever the map holds, which the caller must check.
ROWPOOL_HOST_DEVICE inline std::int64_t remapped_row(const row_remap& remap, std::int64_t id) {
  if (remap.kind == remap_kind::keys) {
    return key_buckets(remap).row_of(id);
  }
  if (remap.kind != remap_kind::hash) {
    return remap.kind == remap_kind::array ? remap.entries[id] : id;
  }
  const std::int64_t slot = find_slot(remap.entries, id, home_slot(remap.entries, id));
  return slot >= 0 && remap.entries[2 * slot] == id ? remap.entries[2 * slot + 1] : pruned;
}

}  // namespace rowpool::detail
