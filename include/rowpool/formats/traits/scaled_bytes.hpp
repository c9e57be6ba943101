// Rows of bytes that share a scale and have no bias: E4M3, or signed integers.

#ifndef ROWPOOL_FORMATS_TRAITS_SCALED_BYTES_HPP
#define ROWPOOL_FORMATS_TRAITS_SCALED_BYTES_HPP

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

template <row_format Format>
struct scaled_bytes {
  static constexpr row_format format = Format;
  static constexpr row_format compiled_as = Format;
  static constexpr int bits = 8;
  static constexpr int block_values = 1;
  static constexpr int block_bytes = 1;
  static constexpr scaling scales = scaling::row;
  static constexpr bool keeps_non_finite = false;
  static constexpr bool writable = false;

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return value_limit::none();
  }
};

struct fp8_scaled_traits : scaled_bytes<row_format::fp8_scaled> {
  static constexpr std::string_view name = "fp8_scaled";

  ROWPOOL_HOST_DEVICE static float decode(const std::byte* codes, std::int64_t column,
                                          const fp8_format& /*fp8*/) {
    return fp8_format{}.decode(static_cast<std::uint32_t>(codes[column]));
  }

#ifdef __CUDACC__
  template <int LoadBytes>
  using lane = e4m3_lane;
#endif
};

struct int8_signed_traits : scaled_bytes<row_format::int8_signed> {
  static constexpr std::string_view name = "int8_signed";

  ROWPOOL_HOST_DEVICE static float decode(const std::byte* codes, std::int64_t column,
                                          const fp8_format& /*fp8*/) {
    return static_cast<std::int8_t>(codes[column]);
  }

#ifdef __CUDACC__
  template <int LoadBytes>
  struct lane {
    using word = std::uint32_t;

    ROWPOOL_DEVICE explicit lane(const fp8_format& /*fp8*/) {}

    ROWPOOL_DEVICE void decode(word loaded, float* values) const {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        values[i] = byte_as_float(loaded ^ 0x8080'8080U, i, 128);
      }
    }
  };
#endif
};

}  // namespace rowpool::detail

#endif

#ifdef ROWPOOL_VECTOR_CODECS
namespace rowpool::detail::simd::HWY_NAMESPACE {

template <std::size_t Lanes>
struct vector_codec<fp8_scaled_traits, Lanes>
    : vector_codec<fp8_traits<row_format::fp8_e4m3>, Lanes> {};

template <std::size_t Lanes>
struct vector_codec<int8_signed_traits, Lanes> {
  using ops = lanes<Lanes>;
  using vec = typename ops::vec;
  static constexpr std::size_t vectors = 1;

  static HWY_INLINE void decode(const std::byte* unit, const fp8_format& /*fp8*/, vec* values) {
    const typename ops::floats floats;
    values[0] =
        hn::ConvertTo(floats, ops::load_widened(hn::Rebind<std::int8_t, decltype(floats)>{}, unit));
  }
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
#endif
