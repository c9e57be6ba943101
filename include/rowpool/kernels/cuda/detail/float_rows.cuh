#pragma once

// Rows of FP32, FP16 or BF16, as a backward pass moves them: in pieces of four columns, each with
// one access where the alignment allows. A lane has the same columns either way.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rowpool/kernels/cuda/detail/row_reader.cuh>

namespace rowpool::detail::gpu {

using piece = pack<float, 4>;

/// A lane's pieces of a row, which are a group's pieces apart.
struct lane_columns {
  int first;
  int step;

  ROWPOOL_DEVICE explicit lane_columns(const lane_group& group, int first_column = 0)
      : first(first_column + 4 * group.lane), step(4 * group.size) {}

  /// The first column of piece `p`.
  [[nodiscard]] ROWPOOL_DEVICE int operator[](int p) const { return first + p * step; }
};

/// Two values, rounded to `float16` or `bfloat16`. From Ampere on that is one instruction.
template <class Value>
ROWPOOL_DEVICE std::uint32_t narrow_pair(float first, float second) {
#if __CUDA_ARCH__ >= 800
  std::uint32_t both;
  if constexpr (std::is_same_v<Value, float16>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(first), "f"(second));
  }
  return both;
#else
  return __byte_perm(Value(first).bits, Value(second).bits, 0x5410);
#endif
}

template <class Value>
ROWPOOL_DEVICE void store_piece(Value* to, const piece& values) {
  if constexpr (std::is_same_v<Value, float>) {
    pack_at<4>(to) = values;
  } else {
    *reinterpret_cast<uint2*>(to) = {narrow_pair<Value>(values.at[0], values.at[1]),
                                     narrow_pair<Value>(values.at[2], values.at[3])};
  }
}

/// How some rows lie in memory.
struct float_rows {
  row_format format;
  bool in_pieces;  ///< Whether each row divides into aligned pieces.
  int width;
  bool fills = false;  ///< Whether it is known to have every piece of every lane.

  /// `places` has the bits of every row's address.
  ROWPOOL_DEVICE static float_rows of(row_format format, std::uintptr_t places, int width) {
    return {format, width % 4 == 0 && places % (format == row_format::fp32 ? 16 : 8) == 0, width};
  }

  /// The same, with what the caller knows of them spelled out for the compiler.
  template <bool Fills, bool IsFp32 = false>
  [[nodiscard]] ROWPOOL_DEVICE float_rows known() const {
    return {IsFp32 ? row_format::fp32 : format, Fills || in_pieces, width, Fills};
  }

  /// Starts loading a lane's pieces, as they are stored. Columns beyond the row hold zeros or
  /// copies.
  template <int Pieces>
  ROWPOOL_DEVICE void load(const std::byte* row, const lane_columns& columns,
                           piece (&into)[Pieces]) const {
    __builtin_assume(__isGlobal(row));
    const auto* floats = reinterpret_cast<const float*>(row);
    const auto* halves = reinterpret_cast<const std::uint16_t*>(row);
    const auto first = [&](int p) {
      return static_cast<unsigned>(fills ? columns[p] : min(columns[p], width - 4));
    };
    if (in_pieces && format == row_format::fp32) {
#pragma unroll
      for (int p = 0; p < Pieces; ++p) {
        into[p] = pack_at<4>(floats + first(p));
      }
    } else if (in_pieces) {
#pragma unroll
      for (int p = 0; p < Pieces; ++p) {
        const float2 both = *reinterpret_cast<const float2*>(halves + first(p));
        // Without the zeros nvcc leaves registers undefined, which ptxas takes to be alive
        // everywhere.
        into[p] = {{both.x, both.y, 0, 0}};
      }
    } else {
      const int end = prevent_hoisting(width);
#pragma unroll
      for (int p = 0; p < Pieces; ++p) {
        const auto at = [&](const auto* values, int i) {
          return columns[p] + i < end ? values[static_cast<unsigned>(columns[p]) + std::size_t(i)]
                                      : 0;
        };
        const auto pair = [&](int i) {
          return __uint_as_float(at(halves, i) | static_cast<unsigned>(at(halves, i + 1)) << 16);
        };
        into[p] = format == row_format::fp32
                      ? piece{{at(floats, 0), at(floats, 1), at(floats, 2), at(floats, 3)}}
                      : piece{{pair(0), pair(2), 0, 0}};
      }
    }
  }

  /// Turns loaded pieces into values.
  template <int Pieces>
  ROWPOOL_DEVICE void widen(piece (&pieces)[Pieces]) const {
    const auto decode = [&](const auto& codec) {
#pragma unroll
      for (int p = 0; p < Pieces; ++p) {
        codec.decode(__float_as_uint(pieces[p].at[1]), pieces[p].at + 2);
        codec.decode(__float_as_uint(pieces[p].at[0]), pieces[p].at);
      }
    };
    if (format != row_format::fp32) {
      format == row_format::fp16 ? decode(fp16_traits::lane<4>({}))
                                 : decode(bf16_traits::lane<4>({}));
    }
  }

  /// Stores those of a lane's columns that the row has, as `Value`, which is the rows' format.
  template <class Value, int Pieces>
  ROWPOOL_DEVICE void store(std::byte* row, const lane_columns& columns,
                            const piece (&values)[Pieces]) const {
    __builtin_assume(__isGlobal(row));
    const auto place = [&](int p) {
      return reinterpret_cast<Value*>(row) + static_cast<unsigned>(columns[p]);
    };
    if (in_pieces) {
#pragma unroll
      for (int p = 0; p < Pieces; ++p) {
        if (fills || columns[p] < width) {
          store_piece(place(p), values[p]);
        }
      }
      return;
    }
    const int end = prevent_hoisting(width);
#pragma unroll
    for (int c = 0; c < 4 * Pieces; ++c) {
      if (columns[c / 4] + c % 4 < end) {
        place(c / 4)[c % 4] = Value(values[c / 4].at[c % 4]);
      }
    }
  }
};

}  // namespace rowpool::detail::gpu
