#pragma once

// Blocks of columns, each the sum of some others: what regrouping, merging and reducing all are.

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/ops/detail/elements.hpp>

namespace rowpool::ops::detail {

/// It has its list within itself, which so reaches a kernel without any memory of the device.
struct sum_blocks : for_rows {
  static constexpr int capacity = 64;

  struct place {
    std::byte* data;
    std::int64_t stride;
  };

  element_type type;
  int blocks = 0;
  std::int64_t starts[capacity + 1] = {};  ///< As if the blocks were side by side.
  std::uint8_t first_sources[capacity + 1] = {};
  place targets[capacity] = {};
  place sources[capacity] = {};

  ROWPOOL_HOST_DEVICE void piece(std::int64_t row, std::int64_t first, std::int64_t count) const {
    const bool from_memory = segments * width > (4 << 20);
    for_parts(
        blocks, [&](std::int64_t block) { return starts[block]; }, first, count,
        [&](std::int64_t block, std::int64_t within, std::int64_t bytes) {
          const auto at = [&](const place& matrix) {
            return matrix.data + row * matrix.stride + within;
          };
          const place* own = sources + first_sources[block];
          const int terms = first_sources[block + 1] - first_sources[block];
          if (from_memory && terms == 1) {
            prefetch_piece(at(*own), own->stride, bytes);
          }
          sum_pieces(type, at(targets[block]), bytes, terms,
                     [&](std::int64_t term) { return at(own[term]); });
        });
  }
};

}  // namespace rowpool::ops::detail
