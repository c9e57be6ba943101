#pragma once

// Encodes columns that are staged in shared memory into any writable format, for lookups and for
// quantization alike.
//
// - `row_writer::write_staged`: each group has a whole row. If the format needs the row's range,
//   the lanes find it by shuffles. Each lane then encodes four values at a time where the alignment
//   allows.
// - `write_in_panels`: the whole warp has one row, which is too wide to stage at once. If the
//   format needs the range, the panels are staged twice: to measure, and then to encode.

#include <cstddef>
#include <cstdint>

#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/kernels/cuda/detail/row_reader.cuh>

namespace rowpool::detail::gpu {

using float_formats = format_set<row_format::fp32, row_format::fp16, row_format::bf16>;

/// What a pooled lookup can write.
using pooled_formats =
    format_set<row_format::fp32, row_format::fp16, row_format::bf16, row_format::int8>;

/// Where one row goes.
struct row_target {
  std::byte* codes;
  std::byte* scale;
  std::byte* bias;

  /// The target for a row that holds its own scale and bias.
  ROWPOOL_DEVICE static row_target at(std::byte* row, const row_layout& layout, int width) {
    std::byte* scale = row + scale_offset(layout, width);
    return {row + code_offset(layout, width), scale, scale + scale_bytes(layout)};
  }
};

enum class write_outcome : std::uint8_t { written, not_finite, overflows };

template <row_format Format, int Count>
ROWPOOL_DEVICE auto encode_pack(const pack<float, Count> values, const row_scaling& scaling,
                                const fp8_format& fp8) {
  constexpr int bytes = Count * bits_per_value(Format) / 8;
  using word = std::conditional_t<bytes == 1, std::uint8_t,
                                  std::conditional_t<bytes == 2, std::uint16_t, std::uint32_t>>;
  pack<std::conditional_t<Format == row_format::fp32, float, word>, bytes / sizeof(word)> encoded;
  format_traits<Format>::encode(values.at, 0, Count, scaling, fp8,
                                reinterpret_cast<std::byte*>(&encoded));
  return encoded;
}

/// Stores pack `number` of a row, whose codes are aligned for it.
template <row_format Format, int Count>
ROWPOOL_DEVICE void store_pack(const pack<float, Count> values, const row_scaling& scaling,
                               const fp8_format& fp8, std::byte* codes, int number) {
  auto encoded = encode_pack<Format>(values, scaling, fp8);
  reinterpret_cast<decltype(encoded)*>(codes)[static_cast<unsigned>(number)] = encoded;
}

template <row_format Format, int Count>
ROWPOOL_DEVICE void store_packs(const lane_group& group, const float* staged, int columns,
                                const row_scaling& scaling, const fp8_format& fp8,
                                std::byte* codes) {
#pragma unroll 1
  for (int number = group.lane; number * Count < columns; number += group.size) {
    store_pack<Format>(pack_at<Count>(staged + number * Count), scaling, fp8, codes, number);
  }
}

template <row_format Format>
ROWPOOL_DEVICE void store_columns(const lane_group& group, const float* staged, int columns,
                                  const row_scaling& scaling, const fp8_format& fp8,
                                  std::byte* codes) {
  constexpr int bits = bits_per_value(Format);
  if (columns % 4 == 0 && is_aligned(codes, bits / 2)) {
    store_packs<Format, 4>(group, staged, columns, scaling, fp8, codes);
    return;
  }
  if constexpr (bits >= 8) {
    if (is_aligned(codes, bits / 8)) {
      store_packs<Format, 1>(group, staged, columns, scaling, fp8, codes);
      return;
    }
  }
  constexpr int step = format_traits<Format>::block_values;
#pragma unroll 1
  for (int column = group.lane * step; column < columns; column += group.size * step) {
    format_traits<Format>::encode(staged + column, 0, min(step, columns - column), scaling, fp8,
                                  codes + column * bits / 8);
  }
}

/// Each lane encodes a block at a time.
template <row_format Format>
ROWPOOL_DEVICE void store_blocks(const lane_group& group, const float* staged, int first_column,
                                 int columns, float table_scale, const row_target& to) {
  using traits = format_traits<Format>;
#pragma unroll 1
  for (int column = group.lane * traits::block_values; column < columns;
       column += group.size * traits::block_values) {
    const std::int64_t block = (first_column + column) / traits::block_values;
    traits::encode_block(staged + column, table_scale, to.codes + block * traits::block_bytes,
                         to.scale + block);
  }
}

ROWPOOL_DEVICE value_range empty_range() {
  return {__uint_as_float(float_infinity), -__uint_as_float(float_infinity), true};
}

/// Writes rows in one layout. All groups of a warp call it together; one with no row has 0 columns.
/// `target(layout)` gives a row's `row_target`.
template <class Formats>
struct row_writer {
  lane_group group;
  const row_layout& layout;
  bool check_only = false;

  /// Writes a row that is staged whole.
  template <class Target>
  ROWPOOL_DEVICE write_outcome write_staged(const float* staged, int columns,
                                            const Target& target) const {
    write_outcome outcome = write_outcome::written;
    Formats::with_encoder(prevent_hoisting(layout.format), [&](auto traits) ROWPOOL_INLINED {
      value_range range{};
      if constexpr (!takes_any_value(decltype(traits)::format)) {
        range = measure(staged, columns);
      }
      outcome = encode<decltype(traits)::format>(staged, 0, columns, range, target);
    });
    __syncwarp();
    return outcome;
  }

  /// Every lane of a group returns the range of the group's staged columns.
  ROWPOOL_DEVICE value_range measure(const float* staged, int columns) const {
    value_range range = empty_range();
#pragma unroll 1
    for (int column = group.lane; column < columns; column += group.size) {
      range.include({staged[column], staged[column], is_finite(staged[column])});
    }
#pragma unroll 1
    for (int distance = 1; distance < group.size; distance *= 2) {
      range.include({__shfl_xor_sync(all_lanes, range.low, distance),
                     __shfl_xor_sync(all_lanes, range.high, distance), true});
    }
    range.finite = group.ballot(!range.finite) == 0;
    return range;
  }

  template <row_format Format, class Target>
  ROWPOOL_DEVICE write_outcome encode(const float* staged, int first_column, int columns,
                                      const value_range& range, const Target& target) const {
    // Spelling out the format lets the compiler drop the code for the others.
    row_layout constant_layout{Format};
    if constexpr (has_scales(Format)) {
      constant_layout = {Format, prevent_hoisting(layout.scales),
                         prevent_hoisting(layout.scale_type)};
    } else if constexpr (has_blocks(Format)) {
      constant_layout.table_scale = layout.table_scale;
    } else if constexpr (!takes_any_value(Format)) {
      constant_layout = layout;
    }
    row_scaling scaling{};
    if (!takes_any_value(Format) && columns > 0 &&
        !choose_scaling<format_traits<Format>>(constant_layout, range, scaling)) {
      return range.finite ? write_outcome::overflows : write_outcome::not_finite;
    }
    if (check_only) {
      return write_outcome::written;
    }
    const row_target to = target(constant_layout);
    if constexpr (has_blocks(Format)) {
      store_blocks<Format>(group, staged, first_column, columns, constant_layout.table_scale, to);
    } else {
      store_columns<Format>(group, staged, columns, scaling, fp8_format_of(constant_layout),
                            to.codes + std::int64_t{first_column >> 3} * bits_per_value(Format));
      if (has_scales(Format) && columns > 0 && first_column == 0 && group.lane < 2) {
        store_scale(group.lane == 0 ? to.scale : to.bias, constant_layout.scale_type,
                    group.lane == 0 ? scaling.scale : scaling.bias);
      }
    }
    return write_outcome::written;
  }
};

/// Writes a row of any width, of which `stage(first_column, columns)` stages up to `max_columns` at
/// a time for the whole warp. If the format needs the range of a row that is wider, it is staged
/// twice.
template <class Formats, class Target, class Stage>
ROWPOOL_DEVICE write_outcome write_in_panels(warp_tile& tile, const row_layout& layout,
                                             const int& width, int max_columns,
                                             const Target& target, const Stage& stage,
                                             bool check_only = false) {
  row_sweep& sweep = tile.sweep;
  const auto needs_range = [&] { return !takes_any_value(prevent_hoisting(layout.format)); };
  set_for_warp(sweep, {empty_range(), 0, min(max_columns, width), max_columns,
                       needs_range() && width > max_columns});
#pragma unroll 1
  while (true) {
    stage(sweep.first_column, sweep.columns);
    const row_writer<Formats> writer{lane_group(), layout, check_only};
    row_sweep next = sweep;
    if (next.measuring || (needs_range() && next.columns == width)) {
      next.range.include(writer.measure(tile.staged, next.columns));
    }
    const bool last = next.first_column + next.columns == width;
    next.measuring = next.measuring && !(last && check_only);
    if (!next.measuring) {
      write_outcome outcome = write_outcome::written;
      Formats::with_encoder(prevent_hoisting(layout.format), [&](auto traits) ROWPOOL_INLINED {
        outcome = writer.template encode<decltype(traits)::format>(
            tile.staged, next.first_column, next.columns, next.range, target);
      });
      if (last || outcome != write_outcome::written) {
        __syncwarp();
        return outcome;
      }
    }
    next.first_column = last ? 0 : next.first_column + next.columns;
    next.columns = min(next.max_columns, width - next.first_column);
    next.measuring = next.measuring && !last;
    set_for_warp(sweep, next);
  }
}

}  // namespace rowpool::detail::gpu
