#pragma once

#include <array>
#include <cstddef>

#include <rowpool/core/detail/byte_rows.hpp>
#include <rowpool/formats/table_view.hpp>

namespace rowpool::detail {

/// A table's rows, and its scales and biases, which have 0 bytes unless they are separate.
inline std::array<byte_rows, 3> arrays_of(const table_view& table) {
  const row_layout& layout = table.layout;
  const bool is_apart = keeps_scales(layout, scale_placement::separate);
  return {{{const_cast<std::byte*>(table.data), table.rows, row_bytes(layout, table.width),
            table.row_stride},
           {const_cast<std::byte*>(table.scales), table.rows,
            is_apart ? scale_bytes(layout, table.width) : 0, table.scale_stride},
           {const_cast<std::byte*>(table.biases), table.rows, is_apart ? bias_bytes(layout) : 0,
            table.scale_stride}}};
}

/// The same encoding, with any separate scales in front of the codes.
inline row_layout with_scales_inside(row_layout layout) {
  layout.scales =
      keeps_scales(layout, scale_placement::separate) ? scale_placement::front : layout.scales;
  return layout;
}

/// Where each of those arrays' entries lies in a row of that layout.
inline std::array<std::int64_t, 3> offsets_inside(const table_view& table) {
  const row_layout& layout = table.layout;
  return {keeps_scales(layout, scale_placement::separate)
              ? scale_and_bias_bytes(layout, table.width)
              : 0,
          0, scale_bytes(layout, table.width)};
}

}  // namespace rowpool::detail
