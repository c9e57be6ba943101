#pragma once

// The inner loop of pooling, which alone is compiled for each format, load width and reduction.
//
// Each lane owns one load's worth of columns. It loads that slice of 2 to 16 rows before it waits
// for the first, then decodes them and accumulates in registers.
//
// Each column takes its rows in index order, whichever lane holds it. So how many lanes share a
// row, which follows the table's alignment, changes no bit.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/row_reader.cuh>

namespace rowpool::detail::gpu {

/// What a reduction starts from.
ROWPOOL_DEVICE float identity_of(bool is_max) {
  return is_max ? -__uint_as_float(float_infinity) : 0;
}

ROWPOOL_DEVICE float max_keeping_nan(float so_far, float next) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(so_far) : "f"(next));
  return so_far;
#else
  return max_or_nan(so_far, next);
#endif
}

/// `unrolled` adds a copy of the loop without tests, for whole batches of rows. `lean` leaves a
/// caller that has much to remember eight more registers.
enum class loop_size { unrolled, plain, lean };

/// One lane's columns of a result.
template <class Reader, bool Max, loop_size Size>
struct accumulator {
  static constexpr bool sums_biases = Reader::has_bias && !Max;
  static constexpr bool is_largest =
      Reader::bytes == 16 && Reader::values == lane_values && !has_blocks(Reader::format);
  static constexpr int in_flight =
      Size == loop_size::lean && is_largest
          ? 2
          : rows_in_flight(Reader::format, Reader::bytewise ? 1 : Reader::bytes, Max);

  pack<float, Reader::values> columns;
  float biases = 0;  ///< Integer rows add the same bias to every column, so it is summed once.

  ROWPOOL_DEVICE void clear() {
#pragma unroll
    for (int i = 0; i < Reader::values; ++i) {
      columns.at[i] = identity_of(Max);
    }
  }

  /// Takes in load number `slice` of each row. `row_bytes` matters only if that is bytewise.
  ROWPOOL_DEVICE void add(const resolved_row* rows, int count, int slice, int row_bytes,
                          const typename Reader::decoder& codec) {
    const int offset = slice * Reader::bytes;
    if constexpr (has_blocks(Reader::format)) {
#pragma unroll 1
      for (int r = 1; r < count; ++r) {
        Reader::prefetch(rows[r].codes + offset, codec);
      }
    } else if constexpr (Size == loop_size::unrolled) {
#pragma unroll 1
      for (const resolved_row* end = rows + (count & -in_flight); rows != end; rows += in_flight) {
        add_batch<true>(rows, in_flight, offset, row_bytes - offset, codec);
      }
      count &= in_flight - 1;
    }
#pragma unroll 1
    for (; count > 0; count -= in_flight, rows += in_flight) {
      add_batch<false>(rows, count, offset, row_bytes - offset, codec);
    }
  }

  template <class Words>
  ROWPOOL_DEVICE void add_row(const scaled_words<Words>& row,
                              const typename Reader::decoder& codec) {
    const auto& [loaded, factors] = row;
    // A word at a time needs fewer registers.
    constexpr int word_values = Reader::values / Reader::words;
#pragma unroll
    for (int w = 0; w < Reader::words; ++w) {
      float values[word_values];
      codec.decode(loaded.at[w], values);
#pragma unroll
      for (int i = 0; i < word_values; ++i) {
        float& column = columns.at[w * word_values + i];
        if constexpr (Max) {
          column = max_keeping_nan(column, Reader::has_bias
                                               ? fmaf(factors.scale, values[i], factors.bias)
                                               : factors.scale * values[i]);
        } else {
          column = fmaf(factors.scale, values[i], column);
        }
      }
    }
    if constexpr (sums_biases) {
      biases += factors.bias;
    }
  }

  ROWPOOL_DEVICE void add_biases() {
    if constexpr (sums_biases) {
#pragma unroll
      for (int i = 0; i < Reader::values; ++i) {
        columns.at[i] += biases;
      }
    }
  }

 private:
  /// Loads from 1 to `in_flight` rows, and only then waits for the first.
  template <bool Whole>
  ROWPOOL_DEVICE void add_batch(const resolved_row* rows, int count, unsigned offset, int available,
                                const typename Reader::decoder& codec) {
    // Zeroed, or ptxas takes a slice that is not always loaded to be alive in all other loops.
    typename Reader::slice loaded[in_flight] = {};
#pragma unroll
    for (int r = 0; r < in_flight; ++r) {
      if (r > 0 && r >= count) {
        break;
      }
      loaded[r] = Reader::load(rows[r].codes + offset, available);
    }
    // With a branch before the first row too, ptxas cannot wait for it among the loads.
    count = Whole ? count : prevent_hoisting(count);
#pragma unroll
    for (int r = 0; r < in_flight; ++r) {
      if (r >= count) {
        break;
      }
      add_row(Reader::open(loaded[r], rows[r].factors, codec), codec);
    }
  }
};

/// One of the tiles of a chunk.
struct tile_step {
  int rows;
  bool first;
  bool last;
};

/// Reduces a group's rows into its staged columns. `biases` carries on from tile to tile.
template <class Reader, bool Max, loop_size Size>
ROWPOOL_DEVICE void fold_tile(warp_tile& tile, const lane_group& group,
                              const device_feature& feature, int panel_bytes, const tile_step& step,
                              float& biases) {
  // Only a reader of blocks needs its column, and its lanes have one load each.
  const auto codec = Reader::decoder_for(
      feature, static_cast<int>(tile.panel.first_byte) + group.lane * Reader::values);
  const float earlier_biases = biases;
#pragma unroll 1
  for (int slice = group.lane; slice * Reader::bytes < panel_bytes; slice += warp_lanes) {
    auto& staged = pack_at<Reader::values>(tile.staged_by(group) + slice * Reader::values);
    accumulator<Reader, Max, Size> sum;
    sum.biases = earlier_biases;
    if (step.first) {
      sum.clear();
    } else {
      sum.columns = staged;
    }
    sum.add(tile.rows_of(group), step.rows, slice, panel_bytes, codec);
    biases = sum.biases;
    if (step.last) {
      sum.add_biases();
    }
    staged = sum.columns;
    if constexpr (Reader::values == lane_values) {
      break;
    }
  }
}

}  // namespace rowpool::detail::gpu
