#pragma once

// Moves values between a rank's own matrix and the blocks that it exchanges with the shards' ranks.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/core/detail/prefetch.hpp>
#include <rowpool/core/tensor_view.hpp>

namespace rowpool::dist::detail {

using namespace rowpool::detail;

/// Some rows and columns of the matrix, which are the sum of `parts` dense matrices of that shape.
struct output_block {
  std::int64_t first_item;  ///< The rows of all blocks before it.
  std::int64_t first_part;
  std::int64_t parts;
  std::int64_t column;
  std::int64_t columns;
  std::int64_t first_row;
  const std::int64_t* rows;  ///< If given, each row's place after `first_row`.
  const float* factors;      ///< If given, multiplies each row.
};

/// An item is a row of a block.
struct copy_output_blocks : for_teams {
  static constexpr std::int64_t rows_ahead = 8;

  const output_block* blocks = nullptr;
  std::int64_t count = 0;
  float* const* parts = nullptr;
  tensor_view<float, 2> matrix{};
  bool backward = false;        ///< The matrix is a gradient, which is only read.
  float limit = 0;              ///< Clips a gradient before its factors do, unless it is 0.
  bool keeps_infinity = false;  ///< Whether clipping leaves it, for the shards' check to find.

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t item) const {
    const output_block own =
        blocks[last_at_most(count, item, [&](std::int64_t s) { return blocks[s].first_item; })];
    const std::int64_t r = item - own.first_item;
    float* row = &matrix(own.first_row + (own.rows != nullptr ? own.rows[r] : r), own.column);
#if !defined(__CUDA_ARCH__)
    // A block's rows are too far apart for the hardware to follow.
    host::prefetch_lines(
        host::address_of(row) + static_cast<host::address>(rows_ahead * 4 * matrix.strides[0]),
        static_cast<std::size_t>(own.columns) * sizeof(float));
#endif
    const auto part = [&](std::int64_t p) { return parts[own.first_part + p] + r * own.columns; };
    const auto each_column = [&](const auto& body) {
      for (std::int64_t c = Team::lane(); c < own.columns; c += Team::size) {
        body(c);
      }
    };
    const auto copy = [&](float* to, const float* from) {
      if constexpr (Team::size == 1) {
        std::memcpy(to, from, static_cast<std::size_t>(own.columns) * sizeof(float));
      } else {
        each_column([&](std::int64_t c) { to[c] = from[c]; });
      }
    };
    const auto scale = [&](float* values) {
      if (own.factors != nullptr) {
        each_column([&, factor = own.factors[r]](std::int64_t c) { values[c] *= factor; });
      }
    };
    if (backward) {
      for (std::int64_t p = 0; p < own.parts; ++p) {
        copy(part(p), row);
        if (limit > 0) {
          each_column([&, to = part(p)](std::int64_t c) {
            to[c] = keeps_infinity && !is_finite(to[c]) ? to[c] : clamp(to[c], -limit, limit);
          });
        }
        scale(part(p));
      }
    } else if (own.parts == 0) {
      each_column([&](std::int64_t c) { row[c] = 0; });
    } else {
      copy(row, part(0));
      for (std::int64_t p = 1; p < own.parts; ++p) {
        each_column([&, from = part(p)](std::int64_t c) { row[c] += from[c]; });
      }
      scale(row);
    }
  }
};

}  // namespace rowpool::dist::detail
