// Rows of 8-bit floats: FBGEMM's, whose exponent the layout sets, and OCP E4M3. For single values
// and in the general kernels the two differ only in their `fp8_format`.

#ifndef ROWPOOL_FORMATS_TRAITS_FP8_HPP
#define ROWPOOL_FORMATS_TRAITS_FP8_HPP

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <rowpool/core/float16.hpp>
#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

#ifdef __CUDACC__
/// An 8-bit float's bits, put in their places in an FP32 value, are too small by a power of two.
/// That holds for subnormals too, which cost a GPU nothing extra.
class fp8_lane {
 public:
  using word = std::uint32_t;

  ROWPOOL_DEVICE explicit fp8_lane(const fp8_format& fp8)
      : shift_(24 - fp8.magnitudes.shift()),
        mask_(float_sign | 0x7FU << fp8.magnitudes.shift()),
        has_nan_(fp8.nan_code == 0x7F),
        factor_(from_bits(fp8.magnitudes.rebias() + (127U << 23))) {}

  ROWPOOL_DEVICE void decode(word four_codes, float* values) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      values[i] = fma_keeping_subnormals(factor_, placed(four_codes, i), -0.0F);
    }
    // Only a magnitude of all ones carries into the top bit of its byte.
    const std::uint32_t nans = ((four_codes & 0x7F7F'7F7FU) + 0x0101'0101U) & 0x8080'8080U;
    if (has_nan_ && nans != 0) [[unlikely]] {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        values[i] = (nans >> 8 * i & 0x80U) != 0 ? __uint_as_float(float_quiet_nan) : values[i];
      }
    }
  }

  /// Only for FBGEMM's format, which has no NaN.
  ROWPOOL_DEVICE void add(word four_codes, float /*scale*/, float* sums) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sums[i] = fma_keeping_subnormals(factor_, placed(four_codes, i), sums[i]);
    }
  }

  ROWPOOL_DEVICE static constexpr float unit(int /*i*/) { return 1; }

 private:
  [[nodiscard]] ROWPOOL_DEVICE std::uint32_t placed(word four_codes, int i) const {
    const auto on_top = static_cast<std::int32_t>(four_codes << (24 - 8 * i));
    return static_cast<std::uint32_t>(on_top >> shift_) & mask_;
  }

  int shift_;
  std::uint32_t mask_;
  bool has_nan_;
  float factor_;
};

/// Decodes two codes at a time, through FP16.
class e4m3_lane {
 public:
  using word = std::uint32_t;

  ROWPOOL_DEVICE explicit e4m3_lane(const fp8_format& /*fp8*/) {}

  ROWPOOL_DEVICE void decode(word four_codes, float* values) const {
    in_units(four_codes, values);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      values[i] *= unit(i);
    }
  }

  ROWPOOL_DEVICE void add(word four_codes, float /*scale*/, float* sums) const {
    float values[4];
    in_units(four_codes, values);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sums[i] += values[i];
    }
  }

  ROWPOOL_DEVICE static constexpr float unit(int /*i*/) { return converts_natively ? 1 : 256; }

 private:
#if __CUDA_ARCH__ >= 890
  static constexpr bool converts_natively = true;
#else
  static constexpr bool converts_natively = false;
#endif

  ROWPOOL_DEVICE static void in_units(word four_codes, float* values) {
#pragma unroll
    for (int pair = 0; pair < 2; ++pair) {
      std::uint32_t halves;
      if constexpr (converts_natively) {
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;"
            : "=r"(halves)
            : "h"(static_cast<std::uint16_t>(four_codes >> 16 * pair)));
      } else {
        // Extends each code's sign, and shifts it into place. Only NaN's magnitude of all ones then
        // carries into the top bit of the exponent.
        asm("prmt.b32 %0, %1, 0, %2;"
            : "=r"(halves)
            : "r"(four_codes), "r"(0x9180 + 0x2222 * pair));
        halves = halves << 7 & 0xBF80'BF80U;
        asm("lop3.b32 %0, %1, 0x40004000, %0, 0xEA;" : "+r"(halves) : "r"(halves + 0x0080'0080U));
      }
      float16 both[2];
      asm("mov.b32 {%0, %1}, %2;" : "=h"(both[0].bits), "=h"(both[1].bits) : "r"(halves));
      values[2 * pair] = static_cast<float>(both[0]);
      values[2 * pair + 1] = static_cast<float>(both[1]);
    }
  }
};
#endif

template <row_format Format>
struct fp8_traits {
  static constexpr row_format format = Format;
  static constexpr row_format compiled_as = row_format::fp8;
  static constexpr std::string_view name = Format == row_format::fp8 ? "fp8" : "fp8_e4m3";
  static constexpr int bits = 8;
  static constexpr int block_values = 1;
  static constexpr int block_bytes = 1;
  static constexpr scaling scales = scaling::none;
  static constexpr bool keeps_non_finite = false;
  static constexpr bool writable = true;

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& layout) {
    const fp8_format fp8 = fp8_format_of(layout);
    const float largest = from_bits(fp8.largest());
    return {to_bits(largest),
            to_bits(largest + (largest - fp8.magnitudes.decode(fp8.largest_code - 1)) / 2)};
  }

  ROWPOOL_HOST_DEVICE static float decode(const std::byte* codes, std::int64_t column,
                                          const fp8_format& fp8) {
    return fp8.decode(static_cast<std::uint32_t>(codes[column]));
  }

  ROWPOOL_HOST_DEVICE static void encode(const float* values, std::int64_t first,
                                         std::int64_t width, const row_scaling& /*scaling*/,
                                         const fp8_format& fp8, std::byte* codes) {
    for (std::int64_t column = first; column < width; ++column) {
      codes[column] = static_cast<std::byte>(fp8.encode(values[column]));
    }
  }

#ifdef __CUDACC__
  template <int LoadBytes>
  using lane = std::conditional_t<Format == row_format::fp8, fp8_lane, e4m3_lane>;
#endif
};

}  // namespace rowpool::detail

#endif

#ifdef ROWPOOL_VECTOR_CODECS
namespace rowpool::detail::simd::HWY_NAMESPACE {

template <row_format Format, std::size_t Lanes>
struct vector_codec<fp8_traits<Format>, Lanes> {
  using ops = lanes<Lanes>;
  using vec = typename ops::vec;
  static constexpr std::size_t vectors = 2;

  static HWY_INLINE void decode(const std::byte* unit, const fp8_format& given, vec* values) {
    const fp8_format fp8 = Format == row_format::fp8_e4m3 ? fp8_format{} : given;
    // With five bits of exponent, the largest would be FP16's infinity.
    if (ops::converts_fp16 && HWY_LIKELY(fp8.magnitudes.mantissa_bits >= 3)) {
      through_fp16(unit, fp8, values);
    } else {
      values[0] = by_parts(unit, fp8);
      values[1] = by_parts(unit + Lanes, fp8);
    }
  }

  static HWY_INLINE void sort_columns(vec* /*values*/) {}

  static HWY_INLINE void encode(const float* columns, const row_scaling& /*scaling*/,
                                const fp8_format& fp8, std::byte* unit) {
    for (std::size_t first = 0; first < vectors * Lanes; first += Lanes) {
      const auto value = ops::as_ints(ops::load_floats(columns + first));
      const auto magnitude = hn::AndNot(ops::bits(float_sign), value);
      const auto code =
          ops::to_minifloat(fp8.magnitudes, hn::Min(magnitude, ops::bits(fp8.largest())));
      const auto sign = hn::And(hn::ShiftRight<24>(value), ops::bits(0x80));
      ops::store_narrowed(hn::Or(code, sign), typename ops::bytes{}, unit + first);
    }
  }

 private:
  /// An 8-bit float's bits, put in their places in an FP16 value, are off by a power of two. That
  /// holds for subnormals too, and converting those costs nothing extra.
  static HWY_INLINE void through_fp16(const std::byte* unit, const fp8_format& fp8, vec* values) {
    const hn::Repartition<std::int16_t, typename ops::floats> shorts;
    const auto each = [](int bits) { return static_cast<std::int16_t>(bits); };
    const int step = 1 << (10 - fp8.magnitudes.mantissa_bits);
    const auto codes =
        hn::PromoteTo(shorts, ops::load(hn::Rebind<std::int8_t, decltype(shorts)>{}, unit));
    auto placed = hn::And(hn::Mul(codes, hn::Set(shorts, each(step))),
                          hn::Set(shorts, each(0x8000 | 0x7F * step)));
    if constexpr (Format == row_format::fp8_e4m3) {
      const auto is_nan =
          hn::Eq(hn::Or(codes, hn::Set(shorts, each(~0x7F))), hn::Set(shorts, each(-1)));
      placed = hn::IfThenElse(
          is_nan, hn::Xor(placed, hn::Set(shorts, each((0x7F * step) ^ 0x7E00))), placed);
    }
    const hn::Half<decltype(shorts)> half;
    const vec factor = ops::as_floats(ops::bits(fp8.magnitudes.rebias() + (15U << 23)));
    values[0] = hn::Mul(
        ops::from_fp16(hn::BitCast(typename ops::halves{}, hn::LowerHalf(half, placed))), factor);
    values[1] = hn::Mul(
        ops::from_fp16(hn::BitCast(typename ops::halves{}, hn::UpperHalf(half, placed))), factor);
  }

  static HWY_INLINE vec by_parts(const std::byte* codes, const fp8_format& fp8) {
    const auto byte = ops::load_widened(typename ops::bytes{}, codes);
    const auto code = hn::And(byte, ops::bits(0x7F));
    const vec magnitude =
        ops::from_minifloat(fp8.magnitudes, hn::ShiftLeftSame(code, fp8.magnitudes.shift()));
    auto value = hn::Or(ops::as_ints(magnitude), hn::ShiftLeft<24>(hn::Xor(byte, code)));
    if constexpr (Format == row_format::fp8_e4m3) {
      value = hn::Or(value, hn::IfThenElseZero(hn::Eq(code, ops::bits(fp8.nan_code)),
                                               ops::bits(float_quiet_nan)));
    }
    return ops::as_floats(value);
  }
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
#endif
