#pragma once

// How a warp divides into groups, and the shared memory that it works in.
//
// Where they can, the groups of a warp take the same path through a vote, shuffle or barrier, even
// when they have nothing to do. That then names all lanes, which is what the hardware is fast at.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/kernels/cuda/detail/tuning.hpp>

// For lambdas, which like `ROWPOOL_DEVICE` functions must be inlined to stay out of local memory.
#define ROWPOOL_INLINED __attribute__((always_inline))

namespace rowpool::detail::gpu {

/// Half of the warps that a multiprocessor holds, which leaves a thread 64 registers or more.
/// Before Turing, shared memory has room for only 24.
#if __CUDA_ARCH__ == 750
#define ROWPOOL_HALF_OCCUPANCY __launch_bounds__(block_threads, 16 / block_warps)
#elif __CUDA_ARCH__ < 750 || (__CUDA_ARCH__ > 800 && __CUDA_ARCH__ < 900) || __CUDA_ARCH__ >= 1100
#define ROWPOOL_HALF_OCCUPANCY __launch_bounds__(block_threads, 24 / block_warps)
#else
#define ROWPOOL_HALF_OCCUPANCY __launch_bounds__(block_threads, 32 / block_warps)
#endif

inline constexpr unsigned all_lanes = 0xFFFF'FFFF;

/// An optimization barrier that returns `value`. Without it, nvcc hoists what depends only on a
/// kernel's arguments out of its loops, where that takes the registers that the rows need.
template <class T>
ROWPOOL_DEVICE T prevent_hoisting(T value) {
  static_assert(sizeof(T) <= sizeof(int));
  auto word = static_cast<int>(value);
  asm volatile("" : "+r"(word));
  return static_cast<T>(word);
}

/// This thread's lane, in a block of any shape. The read is volatile, so that it is not hoisted.
ROWPOOL_DEVICE int warp_lane() {
  int lane;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

/// This warp's number in a launch of `block_threads` threads a block, and how many there are.
ROWPOOL_DEVICE std::int64_t grid_warp() {
  return blockIdx.x * block_warps + threadIdx.x / warp_lanes;
}
ROWPOOL_DEVICE std::int64_t grid_warps() { return gridDim.x * block_warps; }

/// The base-2 logarithm of a power of two.
ROWPOOL_DEVICE int log2_of(int power) { return 31 - __clz(power); }

/// Neighbouring lanes that share a row.
struct lane_group {
  int size;   ///< A power of two.
  int lane;   ///< This thread's lane within the group.
  int first;  ///< The group's lane 0, within the warp.

  ROWPOOL_DEVICE explicit lane_group(int lanes = warp_lanes) : size(lanes), first(warp_lane()) {
    lane = first & (lanes - 1);
    first -= lane;
  }

  /// How many groups the warp has, and which this is.
  [[nodiscard]] ROWPOOL_DEVICE int count() const { return warp_lanes >> log2_of(size); }
  [[nodiscard]] ROWPOOL_DEVICE int number() const { return first >> log2_of(size); }

  /// For shuffles that the other groups may not reach.
  [[nodiscard]] ROWPOOL_DEVICE unsigned mask() const {
    return all_lanes >> (warp_lanes - size) << first;
  }

  /// The value of the lane whose number differs in the bit `distance`. The whole group calls it.
  template <class Word>
  [[nodiscard]] ROWPOOL_DEVICE Word trade(Word own, int distance) const {
    if constexpr (std::is_same_v<Word, float>) {
      // The intrinsic would copy it to an integer and back.
      asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, %2;"
                   : "+f"(own)
                   : "r"(distance), "r"(mask()));
      return own;
    } else {
      return __shfl_xor_sync(mask(), own, distance);
    }
  }

  /// The group's own votes, from bit 0 up.
  [[nodiscard]] ROWPOOL_DEVICE unsigned ballot(bool vote) const {
    return (__ballot_sync(all_lanes, vote) >> first) & (all_lanes >> (warp_lanes - size));
  }
};

/// The whole warp finds how many of `count` items pass a test, given that those come first. Each
/// round of loads divides the candidates by 32.
template <class Test>
ROWPOOL_DEVICE int count_leading(int count, const Test& passes) {
  int known = 0;
#pragma unroll 1
  while (count > 0) {
    const int step = (count - 1) / warp_lanes + 1;
    const unsigned probe = static_cast<unsigned>(step) * (warp_lane() + 1) - 1;
    const int passed =
        step * __popc(__ballot_sync(all_lanes, probe < static_cast<unsigned>(count) &&
                                                   passes(known + static_cast<int>(probe))));
    known += passed;
    count = min(step - 1, count - passed);
  }
  return known;
}

/// An integer row's scale and bias, or for any other 1 and 0; both times the row's weight.
struct alignas(8) row_factors {
  float scale;
  float bias;
};

struct alignas(16) resolved_row {
  const std::byte* codes;
  row_factors factors;
};

/// The positions of a bag that a whole warp reduces.
struct whole_bag {
  std::int64_t begin;
  std::int64_t size;
};

/// Where the codes of the columns in hand lie in a row, and how many lanes share them.
struct alignas(16) column_panel {
  std::int64_t first_byte;
  int bytes;
  int lanes;
};

/// How far the writing of a row in panels has come.
struct row_sweep {
  value_range range;
  int first_column;
  int columns;
  int max_columns;  ///< The columns of a whole panel.
  bool measuring;
};

/// One warp's shared memory. Each group has a share of each array, in proportion to its lanes.
struct alignas(16) warp_tile {
  union {
    struct {
      resolved_row rows[warp_lanes * lane_rows];
      /// Results in column order, between the loops that know the table's format and the output's.
      float staged[panel_columns];
    };
    resolved_row run_rows[short_run_rows];  ///< A short run stages nothing.
  };
  /// Loops read these again in each round, rather than hold them in registers.
  column_panel panel;
  whole_bag bag;
  row_sweep sweep;
  /// Whether a lane has met a fault. A scan afterwards finds what the fault was.
  unsigned has_fault;

  /// Atomic, since several lanes may.
  ROWPOOL_DEVICE void note_fault() { atomicOr(&has_fault, 1U); }

  [[nodiscard]] ROWPOOL_DEVICE resolved_row* rows_of(const lane_group& group) {
    return rows + group.first * lane_rows;
  }

  [[nodiscard]] ROWPOOL_DEVICE float* staged_by(const lane_group& group) {
    return staged + group.first * lane_values;
  }
};

/// This warp's own T in shared memory. It is not constructed: a kernel writes before it reads.
template <class T>
ROWPOOL_DEVICE T& warp_shared() {
  __shared__ uint4 memory[block_warps][sizeof(T) / sizeof(uint4)];
  static_assert(alignof(T) == sizeof(uint4));
  return *reinterpret_cast<T*>(memory[threadIdx.x / warp_lanes]);
}

/// Sets a variable in the warp's shared memory. A value that is kept there takes no register, which
/// is why some functions take numbers by reference.
template <class T>
ROWPOOL_DEVICE void set_for_warp(T& shared, const T& value) {
  __syncwarp();
  if (warp_lane() == 0) {
    shared = value;
  }
  __syncwarp();
}

/// Stores one value of a row of FP32, FP16 or BF16.
ROWPOOL_DEVICE void set_float_at(std::byte* row, row_format format, std::int64_t column,
                                 float value) {
  if (format == row_format::fp32) {
    reinterpret_cast<float*>(row)[column] = value;
  } else {
    reinterpret_cast<std::uint16_t*>(row)[column] =
        format == row_format::fp16 ? float16(value).bits : bfloat16(value).bits;
  }
}

/// `Count` values that move with as few instructions as their size allows.
template <class T, int Count>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) pack {
  T at[Count];
};

template <int Count, class T>
ROWPOOL_DEVICE pack<T, Count>& pack_at(T* first) {
  return *reinterpret_cast<pack<T, Count>*>(first);
}

template <int Count, class T>
ROWPOOL_DEVICE const pack<T, Count>& pack_at(const T* first) {
  return *reinterpret_cast<const pack<T, Count>*>(first);
}

}  // namespace rowpool::detail::gpu
