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

namespace rowpool::detail::host {

enum class reduction : std::uint8_t {
  sum,
  max,
  single,  ///< Bags of one row at most, unweighted and unscaled: decoding and no more.
};

/// Bags whose rows are known.
struct resolved_bags {
  const address* rows;       ///< Goes on for `row_decoding::lookahead` entries past the last bag's.
  const address* scales;     ///< By row. Equal to `rows` where a row holds its own.
  const float* weights;      ///< By row.
  const std::int32_t* ends;  ///< By bag: one past its last row.
  const float* factors;      ///< By bag: what a sum is multiplied by.
  std::int32_t begin;        ///< The first bag's first row.
  std::int32_t count;
  float* out;
  std::int64_t out_stride;
  /// Lets a kernel use non-temporal stores. `kernel_set::fence` must follow.
  bool bypass_cache = false;
};

/// How to find values from the addresses in `resolved_bags`.
struct row_decoding {
  address scale_offset;
  address bias_offset;
  address header_bytes;   ///< A row's bytes before its codes.
  address trailer_bytes;  ///< A row's bytes after its codes.
  rowpool::scale_type scale_type;
  bool separate_scales;
  bool fp16_pairs;         ///< Each FP16 scale has its bias right behind it.
  std::int32_t lookahead;  ///< How many rows ahead to prefetch.
  fp8_format fp8;
};

struct column_range;

/// Reduces one range of columns of every bag, and prefetches those columns of rows to come.
using reduce_kernel = void(const resolved_bags&, const column_range&, const row_decoding&);

struct column_range {
  reduce_kernel* kernel;
  std::int32_t column;  ///< The first, in the output.
  std::int32_t columns;
  std::size_t code_offset;  ///< Bytes from a row's start to the first column.
};

using reduce_kernels = std::array<reduce_kernel*, 3>;  ///< By `reduction`.

/// Kernels that keep a block of columns in registers, and take any multiple of that block.
struct block_kernels {
  std::int32_t columns;
  reduce_kernels kernels;
};

struct float_rows {
  const float* data;
  std::int64_t stride;
  std::int64_t count;
  std::int64_t width;

  [[nodiscard]] const float* row(std::int64_t r) const { return data + r * stride; }
};

/// `scalings` has an entry for each row if the format has scales.
using encode_kernel = void(const float_rows&, const row_scaling* scalings, const fp8_format&,
                           std::byte* codes, std::int64_t code_stride);

using range_kernel = void(const float_rows&, value_range* ranges);

/// Writes `base + index * stride` for each index. Returns false, having written nonsense, unless
/// all are below `limit` and none is `padding`.
template <class Index>
using locate_kernel = bool(const Index* indices, std::int32_t count, std::int64_t limit,
                           std::int64_t padding, address base, std::int64_t stride, address* out);

/// Copies the bytes of each bag's one row; an empty bag gives zeros.
using copy_kernel = void(const resolved_bags& from, std::size_t bytes, std::int32_t lookahead,
                         std::byte* to, std::int64_t to_stride);

struct format_kernels {
  std::span<const block_kernels> blocks;  ///< Widest first.
  reduce_kernels any_width;               ///< For columns that no block fits.
  encode_kernel* encode;                  ///< Null for a read-only format.
};

struct kernel_set {
  std::string_view name;
  std::array<format_kernels, format_names.size()> formats;
  range_kernel* range;
  copy_kernel* copy;
  void (*fence)();
  locate_kernel<std::int32_t>* locate32;
  locate_kernel<std::int64_t>* locate64;
  bool bursts = true;  ///< Whether a burst of prefetches before each tile pays on this processor.

  [[nodiscard]] const format_kernels& of(row_format format) const {
    return formats[static_cast<std::size_t>(format)];
  }
};

}  // namespace rowpool::detail::host
