#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <rowpool/formats/detail/key_buckets.hpp>
#include <rowpool/formats/detail/remap_hash.hpp>
#include <rowpool/formats/remap.hpp>

namespace rowpool::detail {

inline constexpr std::array<std::string_view, 4> unknown_names = {"skip", "count", "default_row",
                                                                  "fault"};

/// The row of a valid id: `pruned`, or whatever the map holds, which the caller must check.
ROWPOOL_HOST_DEVICE inline std::int64_t remapped_row(const row_remap& remap, std::int64_t id) {
  if (remap.kind == remap_kind::keys) {
    return key_buckets<>(remap.entries).row_of(id);
  }
  if (remap.kind != remap_kind::hash) {
    return remap.kind == remap_kind::array ? remap.entries[id] : id;
  }
  const std::int64_t slot = find_slot(remap.entries, id, home_slot(remap.entries, id));
  return slot >= 0 && remap.entries[2 * slot] == id ? remap.entries[2 * slot + 1] : pruned;
}

}  // namespace rowpool::detail
