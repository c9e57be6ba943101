// Rows of unsigned codes of 8, 4 or 2 bits, packed from each byte's low bits up. A value is the
// row's scale times its code, plus the row's bias.

#ifndef ROWPOOL_FORMATS_TRAITS_INTEGER_HPP
#define ROWPOOL_FORMATS_TRAITS_INTEGER_HPP

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/core/float16.hpp>
#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

/// What a scale or a bias becomes when it is stored.
ROWPOOL_HOST_DEVICE inline float as_stored(float value, scale_type type) {
  return type == scale_type::fp16 ? static_cast<float>(float16(value)) : value;
}

template <row_format Format, int Bits>
struct integer_traits {
  static constexpr row_format format = Format;
  static constexpr row_format compiled_as = format;
  static constexpr std::string_view name = Bits == 8 ? "int8" : Bits == 4 ? "int4" : "int2";
  static constexpr int bits = Bits;
  static constexpr int block_values = 8 / Bits;
  static constexpr int block_bytes = 1;
  static constexpr scaling scales = scaling::row_and_bias;
  static constexpr bool keeps_non_finite = false;
  static constexpr bool writable = true;

  static constexpr std::uint32_t top_code = (1U << Bits) - 1;

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return value_limit::none();
  }

  ROWPOOL_HOST_DEVICE static float decode(const std::byte* codes, std::int64_t column,
                                          const fp8_format& /*fp8*/) {
    const std::int64_t bit = column * Bits;
    const auto byte = static_cast<std::uint32_t>(codes[bit >> 3]);
    return static_cast<float>(static_cast<int>((byte >> (bit & 7)) & top_code));
  }

  /// Follows FBGEMM's formulas step for step, so that the bytes match.
  ROWPOOL_HOST_DEVICE static row_scaling scaling_of(const value_range& range, scale_type type) {
    // Adding zero turns -0 into +0: which of the two a minimum finds depends on the vector width.
    const float low = range.low + 0.0F;
    const float high = range.high + 0.0F;
    if constexpr (Bits == 8) {
      const float span = high - low;
      return {span / 255.0F, low, 255.0F / (span + 1e-8F)};
    } else {
      const float bias = as_stored(low, type);
      const float scale = as_stored((high - bias) / static_cast<float>(top_code), type);
      const float inverse = 1.0F / scale;
      return is_finite(inverse) ? row_scaling{scale, bias, inverse} : row_scaling{1.0F, bias, 1.0F};
    }
  }

  ROWPOOL_HOST_DEVICE static void encode(const float* values, std::int64_t first,
                                         std::int64_t width, const row_scaling& scaling,
                                         const fp8_format& /*fp8*/, std::byte* codes) {
    std::uint32_t pending = 0;
    for (std::int64_t column = first; column < width; ++column) {
      const float value = values[column];
      const std::int64_t bit = column * Bits;
      pending = (bit & 7) == 0 ? 0 : pending;
      pending |= code_of(value, scaling) << (bit & 7);
      codes[bit >> 3] = static_cast<std::byte>(pending);
    }
  }

#ifdef __CUDACC__
  template <int LoadBytes>
  struct lane {
    using word = std::uint32_t;

    ROWPOOL_DEVICE explicit lane(const fp8_format& /*fp8*/) {}

    ROWPOOL_DEVICE void decode(word loaded, float* values) const {
#pragma unroll
      for (int i = 0; i < 32 / Bits; ++i) {
        const int bit = i * Bits;
        values[i] = byte_as_float((loaded >> bit % 8) & (top_code * 0x0101'0101U), bit / 8);
      }
    }

    /// A code that is masked out of the low 24 bits is a tiny float as it lies, so it needs no
    /// subtraction. With an FP16 `scale`, lifted by 2^100, no product or sum leaves the normal
    /// range.
    ROWPOOL_DEVICE void add(word loaded, float scale, float* sums) const {
#pragma unroll
      for (int i = 0; i < 32 / Bits; ++i) {
        const word code = (loaded >> (i * Bits - place_of(i))) & top_code << place_of(i);
        sums[i] = fma_keeping_subnormals(scale * 0x1p100F, code, sums[i]);
      }
    }

    ROWPOOL_DEVICE static constexpr float unit(int i) {
      return 0x1p49F / static_cast<float>(1 << place_of(i));
    }

   private:
    ROWPOOL_DEVICE static constexpr int place_of(int i) { return i * Bits % 24; }
  };
#endif

 private:
  ROWPOOL_HOST_DEVICE static std::uint32_t code_of(float value, const row_scaling& scaling) {
    const float steps = (value - scaling.bias) * scaling.inverse;
    const auto highest = static_cast<float>(top_code);
    return static_cast<std::uint32_t>(rintf(steps > 0 ? (steps < highest ? steps : highest) : 0));
  }
};

}  // namespace rowpool::detail

#endif

#ifdef ROWPOOL_VECTOR_CODECS
namespace rowpool::detail::simd::HWY_NAMESPACE {

/// A unit has a byte for each lane. Vector v holds its columns v, v + vectors, v + 2 * vectors...
template <row_format Format, int Bits, std::size_t Lanes>
struct vector_codec<integer_traits<Format, Bits>, Lanes> {
  using ops = lanes<Lanes>;
  using vec = typename ops::vec;
  static constexpr std::size_t vectors = 8 / Bits;

  static HWY_INLINE void decode(const std::byte* unit, const fp8_format& /*fp8*/, vec* values) {
    split_codes<0>(ops::load_widened(typename ops::bytes{}, unit), values);
  }

  static HWY_INLINE void sort_columns(vec* values) {
    if constexpr (vectors == 2) {
      ops::zip(values[0], values[1]);
    } else if constexpr (vectors == 4) {
      ops::zip(values[0], values[2]);
      ops::zip(values[1], values[3]);
      ops::zip(values[0], values[1]);
      ops::zip(values[2], values[3]);
    }
  }

  /// Loads floats into the lanes that `decode` gives their columns.
  static HWY_INLINE void load_columns(const float* columns, vec* values) {
    if constexpr (vectors == 1) {
      values[0] = hn::LoadU(floats{}, columns);
    } else if constexpr (vectors == 2) {
      hn::LoadInterleaved2(floats{}, columns, values[0], values[1]);
    } else {
      hn::LoadInterleaved4(floats{}, columns, values[0], values[1], values[2], values[3]);
    }
  }

  static HWY_INLINE void encode(const float* columns, const row_scaling& scaling,
                                const fp8_format& /*fp8*/, std::byte* unit) {
    ops::store_narrowed(pack_codes(columns, scaling), typename ops::bytes{}, unit);
  }

 private:
  using floats = typename ops::floats;
  using ints = typename ops::ints;
  static constexpr std::uint32_t top_code = integer_traits<Format, Bits>::top_code;

  template <std::size_t Vector>
  static HWY_INLINE void split_codes(ints packed, vec* values) {
    ints codes = packed;
    if constexpr (Vector > 0) {
      codes = hn::ShiftRight<static_cast<int>(Vector) * Bits>(packed);
    }
    if constexpr (Vector + 1 < vectors) {
      split_codes<Vector + 1>(packed, values);
    }
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    if constexpr (Lanes == 16 && Bits == 4) {
      // A permutation reads only the low four bits of each lane, so it masks and converts at once.
      values[Vector] =
          hn::TableLookupLanes(hn::Iota(floats{}, 0), hn::Indices512<float>{codes.raw});
      return;
    }
#endif
    if constexpr (Vector + 1 < vectors) {
      codes = hn::And(codes, ops::bits(top_code));
    }
    values[Vector] = hn::ConvertTo(floats{}, codes);
  }

  static HWY_INLINE ints pack_codes(const float* columns, const row_scaling& scaling) {
    vec values[vectors];
    load_columns(columns, values);
    // Adding 2^23 rounds to nearest even, and leaves the integer in the low bits.
    const vec rounder = ops::splat(0x1p23F);
    ints packed = ops::bits(0);
    ROWPOOL_UNROLL
    for (std::size_t done = 0; done < vectors; ++done) {
      const std::size_t v = vectors - 1 - done;
      const vec steps =
          hn::Mul(hn::Sub(values[v], ops::splat(scaling.bias)), ops::splat(scaling.inverse));
      const vec clamped =
          hn::Min(hn::Max(steps, ops::splat(0)), ops::splat(static_cast<float>(top_code)));
      packed = hn::Or(hn::ShiftLeft<Bits>(packed),
                      hn::Sub(ops::as_ints(hn::Add(clamped, rounder)), ops::as_ints(rounder)));
    }
    return packed;
  }
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
#endif
