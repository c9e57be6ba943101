#pragma once

// Rows with room for more.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/detail/byte_rows.hpp>
#include <rowpool/formats/detail/table_arrays.hpp>
#include <rowpool/tables/detail/allocate_rows.hpp>
#include <rowpool/tables/table.hpp>

namespace rowpool::detail {

/// Queues a copy of all of `from` to the start of `to`.
inline status copy_into(const device& on, const byte_rows& to, const byte_rows& from) {
  return on.copy({to.data, to.stride, from.data, from.stride, from.rows, from.bytes});
}

/// The host backs a page only once it is written, so room costs it nothing.
inline std::int64_t capacity_for(const device& on, std::int64_t rows) {
  return rows + std::max<std::int64_t>(on.is_host() ? rows : rows / 4, 64);
}

struct roomy_rows {
  shared_bytes memory;
  mutable_table_view rows;  ///< All that there is room for.
};

/// Zeros, with the width and the layout of `like`.
inline result<roomy_rows> allocate_like(const device& on, const table_view& like,
                                        std::int64_t capacity, const table_options& options) {
  const auto bytes = table_bytes(capacity, like.width, like.layout, options);
  ROWPOOL_TRY(bytes.status());
  const auto memory =
      allocate_rows(on, capacity, like.width, like.layout, *bytes, options.huge_pages);
  ROWPOOL_TRY(memory.status());
  return roomy_rows{*memory, place_table({memory->get(), to_size(*bytes)}, capacity, like.width,
                                         like.layout, options)
                                 .value()};
}

/// A copy of a table's rows, aligned as they are.
inline result<roomy_rows> copy_with_room(const device& on, const table_view& from,
                                         std::int64_t capacity) {
  const std::int64_t alignment =
      std::min<std::int64_t>(from.row_stride & -from.row_stride, table_alignment);
  result<roomy_rows> made = allocate_like(on, from, capacity, {.row_alignment = alignment});
  ROWPOOL_TRY(made.status());
  for (std::size_t array = 0; array < arrays_of(from).size(); ++array) {
    ROWPOOL_TRY(copy_into(on, arrays_of(made->rows)[array], arrays_of(from)[array]));
  }
  ROWPOOL_TRY(on.wait());
  return made;
}

}  // namespace rowpool::detail
