#pragma once

// Between jagged values and a padded tensor. A *line* is the part of that tensor which takes one
// segment of the innermost level.

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/ops/detail/elements.hpp>

namespace rowpool::ops::detail {

inline constexpr int most_levels = 5;

/// The part of a piece that has values: `count` bytes from `skipped` on.
struct filled_part {
  std::int64_t skipped;
  std::int64_t count;

  /// Of the piece with the bytes from `begin` up to `end`.
  ROWPOOL_HOST_DEVICE static filled_part of(std::int64_t first, std::int64_t bytes,
                                            std::int64_t begin, std::int64_t end) {
    const std::int64_t skipped = clamp(begin - first, 0, bytes);
    return {skipped, clamp(end - first, skipped, bytes) - skipped};
  }
};

/// Where a line's values lie: its byte i is byte `start + i` of the jagged values, if i is from
/// `begin` up to `end`.
struct line_source {
  std::int64_t start = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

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
  bool keeps_end = false;
  bool pads_start = false;
  bool broadcasts = false;  ///< Whether the dense operand has one sample for all.

  /// What to add to a dense place, to get its place in a segment.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t shift(std::int64_t length,
                                                       std::int64_t extent) const {
    return (length > extent ? keeps_end : pads_start) ? length - extent : 0;
  }

  /// Where a line starts in the dense operand.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t in_operand(std::int64_t line) const {
    return (!broadcasts ? line : outer_levels == 0 ? 0 : line % lines_a_sample) * line_bytes();
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE line_source source_of(std::int64_t line) const {
    const std::int64_t segment = segment_in(line);
    if (segment < 0) {
      return {};
    }
    const std::int64_t start = inner[segment] * row_bytes;
    const std::int64_t length = inner[segment + 1] * row_bytes - start;
    const std::int64_t moved = shift(length, line_bytes());
    return {start + moved, -moved, length - moved};
  }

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
        const std::int64_t first = outer[level][segment];
        const std::int64_t length = outer[level][segment + 1] - first;
        const std::int64_t child =
            line / lines % outer_extents[level] + shift(length, outer_extents[level]);
        segment = child >= 0 && child < length ? first + child : -1;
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
        if (parent + 1 == offsets.size() || segment < offsets[parent]) {
          return -1;
        }
        const std::int64_t place =
            segment - offsets[parent] -
            shift(offsets[parent + 1] - offsets[parent], outer_extents[level]);
        if (place < 0 || place >= outer_extents[level]) {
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
    const line_source source = shape.source_of(line);
    const auto [skipped, filled] = filled_part::of(first, count, source.begin, source.end);
    std::byte* to = out + line * width;
    const std::byte* dense = how == operation::add ? b + shape.in_operand(line) : nullptr;
    const auto pad = [&](std::int64_t at, std::int64_t bytes) {
      how == operation::add ? copy_piece(to + at, dense + at, bytes)
                            : fill_piece(to + at, bytes, padding);
    };
    if (skipped > 0) {
      pad(first, skipped);
    }
    if (const std::int64_t at = first + skipped; filled > 0) {
      const std::byte* other = how == operation::copy  ? nullptr
                               : how == operation::add ? dense + at
                                                       : b + (source.start + at);
      combine_piece(how, shape.type, to + at, a + (source.start + at), other, filled);
    }
    if (skipped + filled < count) {
      pad(first + skipped + filled, count - skipped - filled);
    }
  }
};

/// Writes one sample's lines: the sum over the batch, in its order, of `a` or its product with `b`.
struct sum_samples : for_rows {
  jagged_shape shape;
  std::int64_t batch;
  bool is_dense;  ///< Of `a`.
  const std::byte* a;
  const std::byte* b;  ///< Jagged, or null.
  std::byte* out;

  ROWPOOL_HOST_DEVICE void piece(std::int64_t line, std::int64_t first, std::int64_t count) const {
    with_arithmetic(shape.type, [&]<class T, class Sum>(T /*element*/, Sum /*sum*/) {
      constexpr std::int64_t size = sizeof(T);
      for (std::int64_t at = first; at < first + count; at += block_of_sums * size) {
        const std::int64_t bytes =
            block_of_sums == 1 ? size : clamp(first + count - at, 0, block_of_sums * size);
        Sum sums[block_of_sums] = {};
        ROWPOOL_ROLLED
        for (std::int64_t sample = 0; sample < batch; ++sample) {
          add_line<T>(sample * segments + line, at, bytes, sums);
        }
        for (std::int64_t i = 0; i < bytes / size; ++i) {
          reinterpret_cast<T*>(out + line * width + at)[i] = static_cast<T>(sums[i]);
        }
      }
    });
  }

 private:
  template <class T, class Sum>
  ROWPOOL_HOST_DEVICE void add_line(std::int64_t line, std::int64_t first, std::int64_t bytes,
                                    Sum* sums) const {
    constexpr std::int64_t size = sizeof(T);
    const line_source source =
        is_dense ? line_source{line * width, 0, width} : shape.source_of(line);
    const auto [skipped, filled] = filled_part::of(first, bytes, source.begin, source.end);
    const std::int64_t start = (source.start + first) / size;
    for (std::int64_t i = skipped / size; i < (skipped + filled) / size; ++i) {
      const auto term = static_cast<Sum>(reinterpret_cast<const T*>(a)[start + i]);
      sums[block_of_sums == 1 ? 0 : i] +=
          b != nullptr ? term * static_cast<Sum>(reinterpret_cast<const T*>(b)[start + i]) : term;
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
    const std::int64_t begin = start(i);
    const std::int64_t moved = shape.shift(start(i + 1) - begin, shape.line_bytes());
    const auto [skipped, covered] =
        line >= 0 ? filled_part::of(first, count, moved, moved + shape.line_bytes())
                  : filled_part{};
    const auto write = [&](std::int64_t within, const std::byte* y, std::int64_t bytes) {
      const std::int64_t at = begin + first + within;
      combine_piece(how, shape.type, out + at, how == operation::copy ? y : x + at, y, bytes);
    };
    if (skipped > 0) {
      write(0, nullptr, skipped);
    }
    if (covered > 0) {
      write(skipped, dense + (shape.in_operand(line) + first + skipped - moved), covered);
    }
    if (skipped + covered < count) {
      write(skipped + covered, nullptr, count - skipped - covered);
    }
  }
};

}  // namespace rowpool::ops::detail
