// Rows of IEEE single-precision values.

#ifndef ROWPOOL_FORMATS_TRAITS_FP32_HPP
#define ROWPOOL_FORMATS_TRAITS_FP32_HPP

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

struct fp32_traits {
  static constexpr row_format format = row_format::fp32;
  static constexpr row_format compiled_as = format;
  static constexpr std::string_view name = "fp32";
  static constexpr int bits = 32;
  static constexpr int block_values = 1;
  static constexpr int block_bytes = 4;
  static constexpr bool has_row_scales = false;
  static constexpr bool keeps_non_finite = true;
  static constexpr bool writable = true;

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return {float_infinity, float_infinity};
  }

  ROWPOOL_HOST_DEVICE static float decode(const std::byte* codes, std::int64_t column,
                                          const fp8_format& /*fp8*/) {
    return load<float>(codes + 4 * column);
  }

  ROWPOOL_HOST_DEVICE static void encode(const float* values, std::int64_t first,
                                         std::int64_t width, const row_scaling& /*scaling*/,
                                         const fp8_format& /*fp8*/, std::byte* codes) {
    for (std::int64_t column = first; column < width; ++column) {
      store(codes + 4 * column, values[column]);
    }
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

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
#endif
