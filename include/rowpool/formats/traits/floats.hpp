// Rows of plain floats: IEEE single and half precision, and brain floats, which are the upper
// halves of FP32 values.

#ifndef ROWPOOL_FORMATS_TRAITS_FLOATS_HPP
#define ROWPOOL_FORMATS_TRAITS_FLOATS_HPP

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <rowpool/core/float16.hpp>
#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

/// The sizes and scalar codecs of a format whose rows are arrays of `Value`.
template <row_format Format, class Value>
struct float_array_traits {
  static constexpr row_format format = Format;
  static constexpr row_format compiled_as = format;
  static constexpr int block_values = 1;
  static constexpr int block_bytes = sizeof(Value);
  static constexpr int bits = 8 * block_bytes;
  static constexpr scaling scales = scaling::none;
  static constexpr bool keeps_non_finite = true;
  static constexpr bool writable = true;

  ROWPOOL_HOST_DEVICE static float decode(const std::byte* codes, std::int64_t column,
                                          const fp8_format& /*fp8*/) {
    return static_cast<float>(load<Value>(codes + block_bytes * column));
  }

  ROWPOOL_HOST_DEVICE static void encode(const float* values, std::int64_t first,
                                         std::int64_t width, const row_scaling& /*scaling*/,
                                         const fp8_format& /*fp8*/, std::byte* codes) {
    for (std::int64_t column = first; column < width; ++column) {
      store(codes + block_bytes * column, static_cast<Value>(values[column]));
    }
  }
};

struct fp32_traits : float_array_traits<row_format::fp32, float> {
  static constexpr std::string_view name = "fp32";

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return value_limit::none();
  }

#ifdef __CUDACC__
  template <int LoadBytes>
  struct lane {
    using word = float;

    ROWPOOL_DEVICE explicit lane(const fp8_format& /*fp8*/) {}

    ROWPOOL_DEVICE void decode(word loaded, float* values) const { values[0] = loaded; }
  };
#endif
};

struct fp16_traits : float_array_traits<row_format::fp16, float16> {
  static constexpr std::string_view name = "fp16";

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return {0x477F'E000, 0x477F'EFFF};
  }

#ifdef __CUDACC__
  template <int LoadBytes>
  struct lane {
    /// A 64-bit word unpacks into four halves with one instruction.
    using word = std::conditional_t<LoadBytes >= 8, unsigned long long, std::uint32_t>;

    ROWPOOL_DEVICE explicit lane(const fp8_format& /*fp8*/) {}

    ROWPOOL_DEVICE void decode(word loaded, float* values) const {
      constexpr int count = sizeof(word) / sizeof(float16);
      float16 halves[count];
      if constexpr (count == 4) {
        asm("mov.b64 {%0, %1, %2, %3}, %4;"
            : "=h"(halves[0].bits), "=h"(halves[1].bits), "=h"(halves[2].bits), "=h"(halves[3].bits)
            : "l"(loaded));
      } else {
        store(halves, loaded);
      }
#pragma unroll
      for (int i = 0; i < count; ++i) {
        values[i] = static_cast<float>(halves[i]);
      }
    }
  };
#endif
};

struct bf16_traits : float_array_traits<row_format::bf16, bfloat16> {
  static constexpr std::string_view name = "bf16";

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return {0x7F7F'0000, 0x7F7F'7FFF};
  }

#ifdef __CUDACC__
  template <int LoadBytes>
  struct lane {
    using word = std::uint32_t;

    ROWPOOL_DEVICE explicit lane(const fp8_format& /*fp8*/) {}

    ROWPOOL_DEVICE void decode(word loaded, float* values) const {
      values[0] = __uint_as_float(loaded << 16);
      values[1] = __uint_as_float(loaded & 0xFFFF'0000U);
    }
  };
#endif
};

}  // namespace rowpool::detail

#endif

#ifdef ROWPOOL_VECTOR_CODECS
namespace rowpool::detail::simd::HWY_NAMESPACE {

template <std::size_t Lanes>
struct vector_codec<fp32_traits, Lanes> {
  using ops = lanes<Lanes>;
  using vec = typename ops::vec;
  static constexpr std::size_t vectors = 1;

  static HWY_INLINE void decode(const std::byte* unit, const fp8_format& /*fp8*/, vec* values) {
    values[0] = ops::load(typename ops::floats{}, unit);
  }

  static HWY_INLINE void encode(const float* columns, const row_scaling& /*scaling*/,
                                const fp8_format& /*fp8*/, std::byte* unit) {
    ops::store(ops::load_floats(columns), typename ops::floats{}, unit);
  }
};

template <std::size_t Lanes>
struct vector_codec<fp16_traits, Lanes> {
  using ops = lanes<Lanes>;
  using vec = typename ops::vec;
  static constexpr std::size_t vectors = 1;

  static HWY_INLINE void decode(const std::byte* unit, const fp8_format& /*fp8*/, vec* values) {
    values[0] = ops::from_fp16(ops::load(typename ops::halves{}, unit));
  }

  static HWY_INLINE void encode(const float* columns, const row_scaling& /*scaling*/,
                                const fp8_format& /*fp8*/, std::byte* unit) {
    ops::store(ops::to_fp16(ops::load_floats(columns)), typename ops::halves{}, unit);
  }
};

template <std::size_t Lanes>
struct vector_codec<bf16_traits, Lanes> {
  using ops = lanes<Lanes>;
  using vec = typename ops::vec;
  static constexpr std::size_t vectors = 1;

  static HWY_INLINE void decode(const std::byte* unit, const fp8_format& /*fp8*/, vec* values) {
    values[0] = ops::as_floats(hn::ShiftLeft<16>(ops::load_widened(typename ops::halves{}, unit)));
  }

  /// Rounds by hand, because Highway 1.0.3 truncates when it narrows to BF16.
  static HWY_INLINE void encode(const float* columns, const row_scaling& /*scaling*/,
                                const fp8_format& /*fp8*/, std::byte* unit) {
    const auto wide = ops::as_ints(ops::load_floats(columns));
    const auto odd = hn::And(hn::ShiftRight<16>(wide), ops::bits(1));
    const auto is_nan = hn::Gt(hn::AndNot(ops::bits(float_sign), wide), ops::bits(float_infinity));
    const auto rounded = hn::IfThenElse(is_nan, hn::Or(wide, ops::bits(float_quiet_nan)),
                                        hn::Add(hn::Add(wide, ops::bits(0x7FFF)), odd));
    ops::store_narrowed(hn::And(hn::ShiftRight<16>(rounded), ops::bits(0xFFFF)),
                        typename ops::halves{}, unit);
  }
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
#endif
