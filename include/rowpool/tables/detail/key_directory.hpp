#pragma once

// The index of a table whose keys come and go, with the rows that are free. `key_change` changes
// it.

#include <cstdint>
#include <vector>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/backend/detail/on_host.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/tables/detail/key_map.hpp>

namespace rowpool::detail {

/// Buckets that the host works on, and that a GPU has a copy of.
struct shared_buckets {
  static result<shared_buckets> share(const device& on, const key_map& map) {
    const result<shared_bytes> memory =
        on.is_host() ? map.memory() : on.allocate(to_size(map.bytes()), allocation::zeroed);
    ROWPOOL_TRY(about(memory.status(), "an index of keys"));
    ROWPOOL_TRY(on.is_host()
                    ? status{}
                    : on.copy_and_wait(memory->get(), map.memory().get(), to_size(map.bytes())));
    return shared_buckets{map, *memory};
  }

  /// With the rule for unknown ids that `like` has.
  [[nodiscard]] row_remap remap(row_remap like) const {
    like.entries = {reinterpret_cast<const std::int64_t*>(on_device.get()), on_host.bytes() / 8};
    return like;
  }

  key_map on_host;
  shared_bytes on_device;
};

struct key_directory {
  /// Copies a table's index. Its rows that no key has, but for the default row, are free.
  static result<key_directory> of(const device& on, const table_view& table) {
    std::vector<std::byte> room;
    const result<row_remap> given = on_host(on, table.remap, room);
    ROWPOOL_TRY(given.status());
    key_directory made{.end_row = table.rows};
    std::vector<bool> is_taken(to_size(table.rows));
    bool is_sound =
        table.remap.unknown != unknown_id::shared_rows && table.rows < key_buckets::most_keys;
    key_buckets(*given).for_each([&](std::int64_t /*key*/, std::int64_t row) {
      is_sound = is_sound && row < table.rows && !is_taken[to_size(row)];
      if (is_sound) {
        is_taken[to_size(row)] = true;
        ++made.keys;
      }
    });
    if (!is_sound) {
      return invalid(
          "its ids do not each have a row of their own, so none can be inserted or erased");
    }
    if (table.remap.unknown == unknown_id::default_row) {
      is_taken[table.remap.default_row] = true;
    }
    for (std::int64_t row = table.rows; row-- > 0;) {
      if (!is_taken[to_size(row)]) {
        made.free_rows.push_back(static_cast<std::uint32_t>(row));
      }
    }
    result<key_map> map = key_map::with_room_for(made.keys);
    ROWPOOL_TRY(map.status());
    map->add_all(key_buckets(*given));
    const result<shared_buckets> shared = shared_buckets::share(on, *map);
    ROWPOOL_TRY(shared.status());
    made.buckets = *shared;
    return made;
  }

  shared_buckets buckets{};
  std::int64_t keys = 0;
  std::int64_t erasures = 0;  ///< Since the buckets were built. Each may leave bits in filters.
  std::int64_t end_row = 0;   ///< No row from this one on has been used.
  std::vector<std::uint32_t> free_rows{};
};

}  // namespace rowpool::detail
