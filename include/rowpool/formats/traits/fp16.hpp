// Rows of IEEE half-precision values.

#ifndef ROWPOOL_FORMATS_TRAITS_FP16_HPP
#define ROWPOOL_FORMATS_TRAITS_FP16_HPP

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <rowpool/core/float16.hpp>
#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

struct fp16_traits {
  static constexpr row_format format = row_format::fp16;
  static constexpr row_format compiled_as = format;
  static constexpr std::string_view name = "fp16";
  static constexpr int bits = 16;
  static constexpr int block_values = 1;
  static constexpr int block_bytes = 2;
  static constexpr bool has_row_scales = false;
  static constexpr bool keeps_non_finite = true;
  static constexpr bool writable = true;

  ROWPOOL_HOST_DEVICE static value_limit limit(const row_layout& /*layout*/) {
    return {0x477F'E000, 0x477F'EFFF};
  }

  ROWPOOL_HOST_DEVICE static float decode(const std::byte* codes, std::int64_t column,
                                          const fp8_format& /*fp8*/) {
    return static_cast<float>(load<float16>(codes + 2 * column));
  }

  ROWPOOL_HOST_DEVICE static void encode(const float* values, std::int64_t first,
                                         std::int64_t width, const row_scaling& /*scaling*/,
                                         const fp8_format& /*fp8*/, std::byte* codes) {
    for (std::int64_t column = first; column < width; ++column) {
      store(codes + 2 * column, float16(values[column]));
    }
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

}  // namespace rowpool::detail

#endif

#ifdef ROWPOOL_VECTOR_CODECS
namespace rowpool::detail::simd::HWY_NAMESPACE {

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

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
#endif
