#pragma once

// What an update does in the tables' own memory.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/formats/detail/remapped_row.hpp>
#include <rowpool/lookup/detail/row_patch.hpp>

namespace rowpool::detail::live {

/// Turns valid ids into what a table's remapping has for them.
struct remap_ids : for_items {
  row_remap remap;
  std::int64_t* ids;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    ids[i] = ids[i] == pruned ? pruned : remapped_row(remap, ids[i]);
  }
};

/// Copies each stand-in over its row. An item is an entry of the patch.
struct overwrite_rows : for_items {
  mutable_table_view table;
  row_patch patch;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    const row_patch::entry each = patch.entries[i];
    if (each.offset == row_patch::vacant) {
      return;
    }
    const std::uintptr_t address = stand_in_address(table, each.stand_in);
    const auto* from =
        reinterpret_cast<const std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
    const auto bytes = static_cast<std::size_t>(row_bytes(table.layout, table.width));
    std::memcpy(table.data + each.offset, from, bytes);
    if (keeps_scales(table.layout, scale_placement::separate)) {
      std::memcpy(table.scale(each.offset / table.row_stride), from + bytes,
                  static_cast<std::size_t>(2 * scale_bytes(table.layout)));
    }
  }
};

}  // namespace rowpool::detail::live
