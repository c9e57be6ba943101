#pragma once

// The few inner loops that are compiled for each instruction set. All else on the host is shared.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <rowpool/core/detail/prefetch.hpp>
#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/formats/row_format.hpp>
#include <rowpool/tables/detail/host/bag_list.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

enum class reduction : std::uint8_t {
  sum,
  max,
  single,  ///< Bags of one row at most, unweighted and unscaled: decoding and no more.
  copy,    ///< Bags of one row at most, whose bytes are the result.
};

/// Some columns of a table's rows, and how to read them. For a copy, a column is a byte.
struct column_range {
  std::int64_t column;  ///< The first, in the output.
  std::int64_t columns;
  address code_offset;   ///< Bytes from a row's start to the first column.
  address scale_offset;  ///< From a row's start, or from its entry in `bag_list::scales`.
  address bias_offset;
  address header_bytes;   ///< A row's bytes before its codes.
  address trailer_bytes;  ///< A row's bytes after its codes.
  rowpool::scale_type scale_type;
  fp8_format fp8;
  float table_scale;
};

/// Reduces a range of columns of each bag, and prefetches those columns of rows to come. An empty
/// bag gives zeros. It stops at a bag that `bag_cursor` refuses, and returns how many came before.
using reduce_kernel = std::int64_t(const bag_list&, const column_range&);

/// A block's kernels for one type of index. Plain rows have no scales, or start with them as FP16.
struct kernels_by_input {
  // The first of each pair is for an `ahead` of 0, and may leave the prefetches out.
  std::array<reduce_kernel*, 2> plain;     ///< Plain rows.
  std::array<reduce_kernel*, 2> weighted;  ///< Plain rows with weights.
  /// Plain rows in bags of one. They read no `ends`. Null if there are none.
  std::array<reduce_kernel*, 2> one_each;
  reduce_kernel* any_one_each;  ///< For rows that are not plain, or null.
  reduce_kernel* any;           ///< May be null if all rows are plain.
};

/// Keeps a block of columns in registers.
struct block_kernel {
  std::int32_t columns;
  std::int32_t fewest_columns;  ///< With less than a block, its last vectors overlap the others.
  bool repeats;                 ///< Whether it takes more than a block too.
  std::array<kernels_by_input, 2> by_index;  ///< For indices of 32 and of 64 bits.
};

constexpr block_kernel for_any_input(reduce_kernel* kernel) {
  const kernels_by_input all{{kernel, kernel}, {kernel, kernel}, {}, nullptr, kernel};
  return {0, 0, false, {all, all}};
}

struct reducers {
  std::span<const block_kernel> blocks;  ///< Single ones first, and of those the narrowest.
  block_kernel any_width;                ///< For columns that no block fits.
  /// For long bags of wide rows, or null. It keeps its prefetches within `prefetch_end` itself.
  reduce_kernel* strips = nullptr;

  /// The block that covers the columns with the least work, in the fewest vectors.
  [[nodiscard]] const block_kernel& best_for(std::int64_t columns) const {
    const block_kernel* best = &any_width;
    std::int64_t least = int64_max;
    for (const block_kernel& block : blocks) {
      const std::int64_t work =
          ceil_div(columns, block.columns) * (block.columns + pass_overhead_columns);
      if (columns >= block.fewest_columns && (columns <= block.columns || block.repeats) &&
          (work < least || (work == least && block.repeats == best->repeats))) {
        least = work;
        best = &block;
      }
    }
    return *best;
  }
};

struct float_rows {
  const float* data;
  std::int64_t stride;
  std::int64_t count;
  std::int64_t width;

  [[nodiscard]] const float* row(std::int64_t r) const { return data + r * stride; }
};

/// Where encoded rows go. `scales` is only for the bytes beside blocks.
struct encoded_rows {
  std::byte* codes;
  std::int64_t code_stride;
  std::byte* scales;
  std::int64_t scale_stride;
};

/// `scalings` has an entry for each row if the format has row scales.
using encode_kernel = void(const float_rows&, const row_scaling* scalings, const row_layout&,
                           const encoded_rows&);

/// One query of a dot product, with a value for each column.
struct dot_query {
  const float* values;
  float sum;  ///< Of those, for rows that have a bias.
};

/// Writes a query's dot product with the row of each index from `begin` on, and prefetches up to
/// `prefetch_end`. It reads no `ends`. Returns false if an index names no row.
using dot_kernel = bool(const bag_list&, const column_range&, const dot_query&, float* scores);

using range_kernel = void(const float_rows&, value_range* ranges);

struct format_kernels {
  std::array<reducers, 3> reduce;  ///< By `reduction`.
  encode_kernel* encode;           ///< Null for a read-only format.
  dot_kernel* dot;
};

/// What a lookup's defaults follow. None of it affects results.
struct processor {
  std::int64_t l2_bytes = 512 << 10;
  bool bursts = false;  ///< Whether bursts of prefetches were measured to gain.
};

struct kernel_set {
  std::string_view name;
  std::array<format_kernels, format_names.size()> formats;
  range_kernel* range;
  reducers copy;
  void (*fence)();
  host::processor processor{};

  [[nodiscard]] const format_kernels& of(row_format format) const {
    return formats[static_cast<std::size_t>(format)];
  }
};

}  // namespace rowpool::detail::host
