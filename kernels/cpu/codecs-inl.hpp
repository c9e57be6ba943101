// The row formats on vectors. Like all Highway kernel headers, this is included once for each
// target. It defines the operations that formats share, then takes each format's `vector_codec`
// from its file in <rowpool/formats/traits/>, and gives the kernels `codec`.

#if defined(ROWPOOL_KERNELS_CPU_CODECS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_CODECS_INL
#undef ROWPOOL_KERNELS_CPU_CODECS_INL
#else
#define ROWPOOL_KERNELS_CPU_CODECS_INL
#endif

#include <cstddef>
#include <cstdint>

#include <hwy/highway.h>

#include <rowpool/core/detail/prefetch.hpp>
#include <rowpool/formats/detail/row_codec.hpp>

// Accumulators stay in registers only if every loop over them is unrolled.
#define ROWPOOL_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Operations on vectors of `Lanes` floats, and on vectors of as many integers.
template <std::size_t Lanes>
struct lanes {
  using floats = hn::FixedTag<float, Lanes>;
  using words = hn::Rebind<std::int32_t, floats>;
  using halves = hn::Rebind<std::uint16_t, floats>;
  using bytes = hn::Rebind<std::uint8_t, floats>;
  using vec = hn::Vec<floats>;
  using ints = hn::Vec<words>;

  static HWY_INLINE vec splat(float value) { return hn::Set(floats{}, value); }
  static HWY_INLINE ints bits(std::uint32_t value) {
    return hn::Set(words{}, static_cast<std::int32_t>(value));
  }
  static HWY_INLINE vec as_floats(ints value) { return hn::BitCast(floats{}, value); }
  static HWY_INLINE ints as_ints(vec value) { return hn::BitCast(words{}, value); }

  static HWY_INLINE vec load_floats(const float* from) { return hn::LoadU(floats{}, from); }

  // Rows may have any alignment, so they are read and written as bytes.
  template <class Tag>
  static HWY_INLINE hn::Vec<Tag> load(Tag tag, const std::byte* from) {
    const hn::Repartition<std::uint8_t, Tag> raw;
    return hn::BitCast(tag, hn::LoadU(raw, reinterpret_cast<const std::uint8_t*>(from)));
  }
  template <class Tag>
  static HWY_INLINE void store(hn::Vec<Tag> value, Tag /*tag*/, std::byte* to) {
    const hn::Repartition<std::uint8_t, Tag> raw;
    hn::StoreU(hn::BitCast(raw, value), raw, reinterpret_cast<std::uint8_t*>(to));
  }

  /// `bypass_cache` applies only to whole cache lines, since each part would be a trip to memory.
  template <std::size_t Count>
  static HWY_INLINE void store_all(const vec* values, std::byte* to, bool bypass_cache) {
    constexpr std::size_t step = Lanes * sizeof(float);
    if constexpr (Count * step % host::cache_line == 0) {
      if (HWY_UNLIKELY(bypass_cache) && is_aligned(to, host::cache_line)) {
        ROWPOOL_UNROLL
        for (std::size_t v = 0; v < Count; ++v) {
          hn::Stream(values[v], floats{}, reinterpret_cast<float*>(to + v * step));
        }
        return;
      }
    }
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < Count; ++v) {
      store(values[v], floats{}, to + v * step);
    }
  }

  template <std::size_t Count>
  static HWY_INLINE void multiply(vec* values, float factor) {
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < Count; ++v) {
      values[v] = hn::Mul(values[v], splat(factor));
    }
  }

  static HWY_INLINE vec max_or_nan(vec so_far, vec next) {
    return hn::IfThenElse(hn::Or(hn::Gt(next, so_far), hn::IsNaN(next)), next, so_far);
  }

  template <class Narrow>
  static HWY_INLINE ints load_widened(Narrow narrow, const std::byte* from) {
    return hn::PromoteTo(words{}, load(narrow, from));
  }
  template <class Narrow>
  static HWY_INLINE void store_narrowed(ints value, Narrow narrow, std::byte* to) {
    store(hn::DemoteTo(narrow, value), narrow, to);
  }

  /// Alternates the lanes of `a` and `b`, leaving the first half in `a` and the second in `b`.
  static HWY_INLINE void zip(vec& a, vec& b) {
    // Highway 1.0.3 interleaves whole vectors only on their way to memory. Compilers drop the trip.
    alignas(64) float both[2 * Lanes];
    hn::StoreInterleaved2(a, b, floats{}, both);
    a = hn::LoadU(floats{}, both);
    b = hn::LoadU(floats{}, both + Lanes);
  }

  /// `minifloat::decode`, of a code that is already shifted.
  static HWY_INLINE vec from_minifloat(const minifloat& format, ints shifted) {
    const vec normal = as_floats(hn::Add(shifted, bits(format.rebias())));
    const vec smallest = as_floats(bits(format.smallest_normal()));
    return hn::Min(normal, hn::MulSub(normal, splat(2), smallest));
  }

  /// `minifloat::encode`.
  static HWY_INLINE ints to_minifloat(const minifloat& format, ints magnitude) {
    const ints rounder = bits(format.subnormal_rounder());
    const ints subnormal =
        hn::Sub(as_ints(hn::Add(as_floats(magnitude), as_floats(rounder))), rounder);
    const ints odd = hn::And(hn::ShiftRightSame(magnitude, format.shift()), bits(1));
    const ints below_half = bits((1U << (format.shift() - 1)) - 1 - format.rebias());
    const ints normal =
        hn::ShiftRightSame(hn::Add(hn::Add(magnitude, below_half), odd), format.shift());
    return hn::IfThenElse(hn::Lt(magnitude, bits(format.smallest_normal())), subnormal, normal);
  }

  // Where the processor cannot convert FP16, Highway's stand-in truncates and loses infinity.
#if HWY_ARCH_X86 && (HWY_TARGET > HWY_AVX2 || defined(HWY_DISABLE_F16C))
  static constexpr bool converts_fp16 = false;

  static HWY_INLINE vec from_fp16(hn::Vec<halves> value) {
    const ints word = hn::PromoteTo(words{}, value);
    const ints code = hn::And(word, bits(0x7FFF));
    const ints shifted = hn::ShiftLeft<13>(code);
    const ints magnitude =
        hn::IfThenElse(hn::Gt(code, bits(0x7BFF)), hn::Or(shifted, bits(float_infinity)),
                       as_ints(from_minifloat({10, 15}, shifted)));
    return as_floats(hn::Or(magnitude, hn::ShiftLeft<16>(hn::Xor(word, code))));
  }
  static HWY_INLINE hn::Vec<halves> to_fp16(vec value) {
    const ints magnitude = hn::AndNot(bits(float_sign), as_ints(value));
    const ints finite = to_minifloat({10, 15}, hn::Min(magnitude, bits(to_bits(65536.0F))));
    const ints nan = hn::Or(hn::And(hn::ShiftRight<13>(magnitude), bits(0x3FF)), bits(0x7E00));
    const ints code = hn::IfThenElse(hn::Gt(magnitude, bits(float_infinity)), nan, finite);
    const ints sign = hn::And(hn::ShiftRight<16>(as_ints(value)), bits(0x8000));
    return hn::DemoteTo(halves{}, hn::Or(code, sign));
  }
#else
  static constexpr bool converts_fp16 = true;

  static HWY_INLINE vec from_fp16(hn::Vec<halves> value) {
    return hn::PromoteTo(floats{}, hn::BitCast(hn::Rebind<hwy::float16_t, floats>{}, value));
  }
  static HWY_INLINE hn::Vec<halves> to_fp16(vec value) {
    return hn::BitCast(halves{}, hn::DemoteTo(hn::Rebind<hwy::float16_t, floats>{}, value));
  }
#endif
};

/// Each format specializes this, to the concept `vector_codec_of`.
template <class Traits, std::size_t Lanes>
struct vector_codec;

/// A format's vector codec and the sizes of its unit.
template <row_format Format, std::size_t Lanes>
struct codec : vector_codec<format_traits<Format>, Lanes> {
  using base = vector_codec<format_traits<Format>, Lanes>;
  static_assert(vector_codec_of<base, format_traits<Format>>);

  static constexpr std::size_t unit_columns = Lanes * base::vectors;
  static constexpr std::size_t unit_bytes = code_bytes(Format, unit_columns);
  static constexpr bool has_scales = has_row_scales(Format);
  static constexpr bool has_bias = has_biases(Format);
};

/// Passes a row's bytes on as they are. Each is a column.
template <std::size_t Lanes>
struct byte_codec {
  static constexpr std::size_t vectors = 1;
  static constexpr std::size_t unit_bytes = Lanes * sizeof(float);
  static constexpr std::size_t unit_columns = unit_bytes;
  static constexpr bool has_scales = false;
  static constexpr bool has_bias = false;

  static HWY_INLINE void decode(const std::byte* unit, const fp8_format& /*fp8*/,
                                typename lanes<Lanes>::vec* values) {
    values[0] = lanes<Lanes>::load(typename lanes<Lanes>::floats{}, unit);
  }
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE

#define ROWPOOL_VECTOR_CODECS
#include <rowpool/formats/traits/list.hpp>
#undef ROWPOOL_VECTOR_CODECS

HWY_AFTER_NAMESPACE();

#endif
