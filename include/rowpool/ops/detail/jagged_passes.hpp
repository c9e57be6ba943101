#pragma once

// Between jagged values and a padded tensor. A *line* is the part of that tensor which takes one
// segment of the innermost level.

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/ops/detail/elements.hpp>

namespace rowpool::ops::detail {

inline constexpr int most_levels = 5;

struct jagged_shape {
  /// The innermost level is apart from the others, so that a single one needs no loop.
  index_span inner;
  std::int64_t inner_extent = 0;
  int outer_levels = 0;
  index_span outer[most_levels - 1];
  std::int64_t outer_extents[most_levels - 1] = {};
  std::int64_t lines_a_sample = 1;
  element_type type;
  std::int64_t row_bytes = 0;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t line_bytes() const {
    return inner_extent * row_bytes;
  }

  /// The innermost segment in a line, or -1.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t segment_in(std::int64_t line) const {
    if (outer_levels == 0) {
      return line;
    }
    std::int64_t lines = lines_a_sample;
    std::int64_t segment = line / lines;
    ROWPOOL_UNROLL
    for (int level = 0; level < most_levels - 1; ++level) {
      if (level < outer_levels && segment >= 0) {
        lines /= outer_extents[level];
        const std::int64_t child = outer[level][segment] + line / lines % outer_extents[level];
        segment = child < outer[level][segment + 1] ? child : -1;
      }
    }
    return segment;
  }

  /// The line of an innermost segment, or -1.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t line_of(std::int64_t segment) const {
    std::int64_t line = 0;
    std::int64_t lines = 1;
    ROWPOOL_UNROLL
    for (int level = most_levels - 2; level >= 0; --level) {
      if (level < outer_levels) {
        const index_span offsets = outer[level];
        const std::int64_t parent =
            last_at_most(offsets.size(), segment, [&](std::int64_t i) { return offsets[i]; });
        const std::int64_t place = segment - offsets[parent];
        if (parent + 1 == offsets.size() || place < 0 || place >= outer_extents[level]) {
          return -1;
        }
        line += place * lines;
        lines *= outer_extents[level];
        segment = parent;
      }
    }
    return line + segment * lines;
  }
};

/// Writes `a` combined with `b`, and where there are no values, `b` if that is dense or else
/// padding.
struct write_dense : for_rows {
  jagged_shape shape;
  operation how;
  const std::byte* a;  ///< Jagged.
  const std::byte* b;  ///< Dense in a sum, and jagged in a product.
  std::byte* out;
  std::uint64_t padding;

  ROWPOOL_HOST_DEVICE void piece(std::int64_t line, std::int64_t first, std::int64_t count) const {
    const std::int64_t segment = shape.segment_in(line);
    const std::int64_t begin = segment >= 0 ? shape.inner[segment] * shape.row_bytes : 0;
    const std::int64_t end = segment >= 0 ? shape.inner[segment + 1] * shape.row_bytes : 0;
    const std::int64_t filled = clamp(end - begin - first, 0, count);
    const std::int64_t dense = line * width + first;
    if (filled > 0) {
      const std::byte* other =
          how == operation::copy ? nullptr : b + (how == operation::add ? dense : begin + first);
      combine_piece(how, shape.type, out + dense, a + begin + first, other, filled);
    }
    if (filled < count) {
      how == operation::add ? copy_piece(out + dense + filled, b + dense + filled, count - filled)
                            : fill_piece(out + dense + filled, count - filled, padding);
    }
  }
};

/// Writes the dense tensor's values, or `x` combined with them. They are zeros beyond its extent.
/// The rows before and after all segments are a first and a last segment.
struct write_jagged : for_segments {
  jagged_shape shape;
  operation how;
  const std::byte* x;
  const std::byte* dense;
  std::byte* out;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start(std::int64_t i) const {
    return i == 0 ? 0 : (i == segments ? most : shape.inner[i - 1] * shape.row_bytes);
  }

  ROWPOOL_HOST_DEVICE void piece(std::int64_t i, std::int64_t first, std::int64_t count) const {
    const std::int64_t line = i > 0 && i + 1 < segments ? shape.line_of(i - 1) : -1;
    const std::int64_t covered = line >= 0 ? clamp(shape.line_bytes() - first, 0, count) : 0;
    const auto write = [&](std::int64_t at, const std::byte* y, std::int64_t bytes) {
      combine_piece(how, shape.type, out + at, how == operation::copy ? y : x + at, y, bytes);
    };
    if (covered > 0) {
      write(start(i) + first, dense + line * shape.line_bytes() + first, covered);
    }
    if (covered < count) {
      write(start(i) + first + covered, nullptr, count - covered);
    }
  }
};

}  // namespace rowpool::ops::detail
