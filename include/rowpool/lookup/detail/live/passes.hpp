#pragma once

// What an update does in the tables' own memory.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/backend/detail/pieces.hpp>
#include <rowpool/formats/detail/remapped_row.hpp>
#include <rowpool/lookup/detail/row_patch.hpp>

namespace rowpool::detail::live {

/// Turns valid ids into what a table's remapping has for them.
struct remap_ids : for_items {
  row_remap remap;
  std::int64_t* ids;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    ids[i] =
        ids[i] == pruned && remap.kind != remap_kind::keys ? pruned : remapped_row(remap, ids[i]);
  }
};

/// Copies each stand-in over its row. An item is an entry of the patch.
struct overwrite_rows : for_teams {
  mutable_table_view table;
  row_patch patch;
  std::int64_t piece_bytes;  ///< What a lane copies at a time: on the host, the row.

  [[nodiscard]] ROWPOOL_HOST_DEVICE const std::byte* stand_in(const row_patch::entry& each) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<const std::byte*>(stand_in_address(table, each.stand_in));
  }

  ROWPOOL_HOST_DEVICE void prefetch_row(const row_patch::entry& each) const {
    if (each.offset != row_patch::vacant) {
      prefetch_piece(table.data, each.offset, piece_bytes);
      prefetch_piece(stand_in(each), 0, piece_bytes);
    }
  }

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t i) const {
    if (constexpr std::int64_t ahead = 32; Team::size == 1 && i + ahead < items) {
      prefetch_row(patch.entries[i + ahead]);
    }
    const row_patch::entry each = patch.entries[i];
    if (each.offset == row_patch::vacant) {
      return;
    }
    const std::byte* from = stand_in(each);
    const std::int64_t bytes = row_bytes(table.layout, table.width);
    for (std::int64_t done = Team::lane() * piece_bytes; done < bytes;
         done += Team::size * piece_bytes) {
      copy_piece(table.data + each.offset + done, from + done, piece_bytes);
    }
    if (keeps_scales(table.layout, scale_placement::separate) && Team::lane() == 0) {
      std::memcpy(table.scale(each.offset / table.row_stride), from + bytes,
                  static_cast<std::size_t>(scale_and_bias_bytes(table.layout, table.width)));
    }
  }
};

}  // namespace rowpool::detail::live
