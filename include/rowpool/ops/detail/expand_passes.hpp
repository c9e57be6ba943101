#pragma once

#include <cstddef>
#include <cstdint>

#include <rowpool/lookup/vbe_layout.hpp>
#include <rowpool/ops/detail/select_passes.hpp>

namespace rowpool::ops::detail {

/// One rank's blocks of a VBE output, copied from the layout's storage, which is slow for a device
/// to read.
struct vbe_blocks {
  std::int64_t features;
  std::int64_t batch;
  std::int64_t* firsts;  ///< Elements before each.
  std::int64_t* rows;
  std::int64_t* columns;  ///< Of the full batch, before each and after the last.
  index_span indices;
  element_type type;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t width(std::int64_t f) const {
    return columns[f + 1] - columns[f];
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t row_start(std::int64_t f, std::int64_t row) const {
    return firsts[f] + row * width(f);
  }
};

struct sum_widths : for_sums {
  vbe_part part;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t f) const {
    return part.width(f);
  }
};

/// Each must end within the buffer.
struct list_blocks : for_items {
  vbe_part part;
  std::int64_t rank;
  vbe_blocks of;
  std::int64_t elements;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t f) const {
    of.firsts[f] = part.output_offset(rank, f);
    of.rows[f] = part.bags(f, rank);
    return of.rows[f] > 0 && of.row_start(f, of.rows[f]) > elements;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t f) const {
    return {fault_kind::too_few_rows,
            static_cast<std::int32_t>(operand::pooled),
            0,
            0,
            of.row_start(f, of.rows[f]),
            elements};
  }
};

/// For the backward, it also lists where each index's row is, as its key.
struct check_bags : for_items {
  vbe_blocks of;
  sort_arrays room;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t i) const {
    const std::int64_t f = i / of.batch;
    const bool bad = is_outside(of.indices[i], 0, of.rows[f] - 1);
    if (room.keys != nullptr && !bad) {
      room.keys[i] = static_cast<std::uint64_t>(of.row_start(f, of.indices[i]));
      room.positions[i] = i - f * of.batch;
    }
    return bad;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t i) const {
    return bad_entry(operand::indices, i, of.indices[i], 0, of.rows[i / of.batch] - 1);
  }
};

struct expand_rows : for_rows {
  vbe_blocks of;
  const std::byte* from;
  std::byte* to;
  std::int64_t stride;

  ROWPOOL_HOST_DEVICE void piece(std::int64_t row, std::int64_t first, std::int64_t count) const {
    const auto start = [&](std::int64_t f) { return of.columns[f] * of.type.bytes; };
    for_parts(of.features, start, first, count,
              [&](std::int64_t f, std::int64_t within, std::int64_t bytes) {
                copy_piece(
                    to + row * stride + start(f) + within,
                    from + of.row_start(f, of.indices[f * of.batch + row]) * of.type.bytes + within,
                    bytes);
              });
  }
};

struct sum_block_sizes : for_sums {
  vbe_blocks of;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t f) const {
    return of.rows[f] * of.width(f) * of.type.bytes;
  }
};

/// Each bag's row sums those of the samples that have it.
struct collapse_rows : for_segments {
  vbe_blocks of;
  const std::int64_t* starts;
  sort_arrays sorted;
  const std::byte* gradient;
  std::int64_t stride;
  std::byte* to;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start(std::int64_t f) const { return starts[f]; }
  ROWPOOL_HOST_DEVICE void piece(std::int64_t f, std::int64_t first, std::int64_t count) const {
    const std::int64_t row_bytes = of.width(f) * of.type.bytes;
    for_equal_parts(row_bytes, first, count,
                    [&](std::int64_t row, std::int64_t within, std::int64_t bytes) {
                      const occurrences samples =
                          occurrences::of(sorted, of.indices.size(), of.row_start(f, row));
                      sum_pieces(of.type, to + of.row_start(f, row) * of.type.bytes + within, bytes,
                                 samples.count, [&](std::int64_t s) {
                                   return gradient + samples.positions[s] * stride +
                                          of.columns[f] * of.type.bytes + within;
                                 });
                    });
  }
};

}  // namespace rowpool::ops::detail
