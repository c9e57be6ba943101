// The row formats on vectors. Like all Highway kernel headers, this is included once for each
// target; <rowpool/formats/detail/row_codec.hpp> has the definitions that it must agree with.
//
// A codec works in units: one load's worth of bytes, which decodes to `vectors` vectors of floats.
// Vector v of a unit holds its columns v, v + vectors, v + 2 * vectors, and so on.

#if defined(ROWPOOL_KERNELS_CPU_CODECS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_CODECS_INL
#undef ROWPOOL_KERNELS_CPU_CODECS_INL
#else
#define ROWPOOL_KERNELS_CPU_CODECS_INL
#endif

#include <cstddef>
#include <cstdint>

#include <hwy/highway.h>

#include <rowpool/formats/detail/row_codec.hpp>

// Accumulators stay in registers only if every loop over them is unrolled.
#define ROWPOOL_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// `Lanes` floats, and the integers of the same count.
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
  static HWY_INLINE vec decode(const minifloat& format, ints shifted) {
    const vec normal = as_floats(hn::Add(shifted, bits(format.rebias())));
    const vec smallest = as_floats(bits(format.smallest_normal()));
    return hn::Min(normal, hn::MulSub(normal, splat(2), smallest));
  }

  /// `minifloat::encode`.
  static HWY_INLINE ints encode(const minifloat& format, ints magnitude) {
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
  static HWY_INLINE vec from_fp16(hn::Vec<halves> value) {
    const ints word = hn::PromoteTo(words{}, value);
    const ints code = hn::And(word, bits(0x7FFF));
    const ints shifted = hn::ShiftLeft<13>(code);
    const ints magnitude =
        hn::IfThenElse(hn::Gt(code, bits(0x7BFF)), hn::Or(shifted, bits(float_infinity)),
                       as_ints(decode({10, 15}, shifted)));
    return as_floats(hn::Or(magnitude, hn::ShiftLeft<16>(hn::Xor(word, code))));
  }
  static HWY_INLINE hn::Vec<halves> to_fp16(vec value) {
    const ints magnitude = hn::AndNot(bits(float_sign), as_ints(value));
    const ints finite = encode({10, 15}, hn::Min(magnitude, bits(to_bits(65536.0F))));
    const ints nan = hn::Or(hn::And(hn::ShiftRight<13>(magnitude), bits(0x3FF)), bits(0x7E00));
    const ints code = hn::IfThenElse(hn::Gt(magnitude, bits(float_infinity)), nan, finite);
    const ints sign = hn::And(hn::ShiftRight<16>(as_ints(value)), bits(0x8000));
    return hn::DemoteTo(halves{}, hn::Or(code, sign));
  }
#else
  static HWY_INLINE vec from_fp16(hn::Vec<halves> value) {
    return hn::PromoteTo(floats{}, hn::BitCast(hn::Rebind<hwy::float16_t, floats>{}, value));
  }
  static HWY_INLINE hn::Vec<halves> to_fp16(vec value) {
    return hn::BitCast(halves{}, hn::DemoteTo(hn::Rebind<hwy::float16_t, floats>{}, value));
  }
#endif
};

template <row_format Format, std::size_t Lanes>
struct codec : lanes<Lanes> {
  using base = lanes<Lanes>;
  using typename base::bytes;
  using typename base::floats;
  using typename base::halves;
  using typename base::ints;
  using typename base::vec;

  static constexpr int code_bits = bits_per_value(Format);
  static constexpr std::size_t vectors = code_bits < 8 ? 8 / code_bits : 1;
  static constexpr std::size_t unit_columns = Lanes * vectors;
  static constexpr std::size_t unit_bytes = unit_columns * code_bits / 8;

  /// The values of a unit, or for an integer format its codes.
  static HWY_INLINE void decode(const std::byte* unit, const fp8_format& fp8, vec* values) {
    if constexpr (Format == row_format::fp32) {
      values[0] = base::load(floats{}, unit);
    } else if constexpr (Format == row_format::fp16) {
      values[0] = base::from_fp16(base::load(halves{}, unit));
    } else if constexpr (Format == row_format::bf16) {
      values[0] = base::as_floats(hn::ShiftLeft<16>(base::load_widened(halves{}, unit)));
    } else if constexpr (has_scales(Format)) {
      split_codes<0>(base::load_widened(bytes{}, unit), values);
    } else {
      values[0] = decode_fp8(base::load_widened(bytes{}, unit), fp8);
    }
  }

  /// Puts a unit's columns in order.
  static HWY_INLINE void sort_columns(vec* values) {
    if constexpr (vectors == 2) {
      base::zip(values[0], values[1]);
    } else if constexpr (vectors == 4) {
      base::zip(values[0], values[2]);
      base::zip(values[1], values[3]);
      base::zip(values[0], values[1]);
      base::zip(values[2], values[3]);
    }
  }

  static HWY_INLINE void encode(const float* columns, const row_scaling& scaling,
                                const fp8_format& fp8, std::byte* unit) {
    if constexpr (has_scales(Format)) {
      base::store_narrowed(pack_codes(columns, scaling), bytes{}, unit);
    } else if constexpr (Format == row_format::fp32) {
      base::store(hn::LoadU(floats{}, columns), floats{}, unit);
    } else if constexpr (Format == row_format::fp16) {
      base::store(base::to_fp16(hn::LoadU(floats{}, columns)), halves{}, unit);
    } else if constexpr (Format == row_format::bf16) {
      base::store_narrowed(encode_bf16(hn::LoadU(floats{}, columns)), halves{}, unit);
    } else {
      base::store_narrowed(encode_fp8(hn::LoadU(floats{}, columns), fp8), bytes{}, unit);
    }
  }

 private:
  template <std::size_t Vector>
  static HWY_INLINE void split_codes(ints packed, vec* values) {
    ints codes = packed;
    if constexpr (Vector > 0) {
      codes = hn::ShiftRight<static_cast<int>(Vector) * code_bits>(packed);
    }
    if constexpr (Vector + 1 < vectors) {
      split_codes<Vector + 1>(packed, values);
    }
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    if constexpr (Lanes == 16 && code_bits == 4) {
      // A permutation reads only the low four bits of each lane, so it masks and converts at once.
      values[Vector] =
          hn::TableLookupLanes(hn::Iota(floats{}, 0), hn::Indices512<float>{codes.raw});
      return;
    }
#endif
    if constexpr (Vector + 1 < vectors) {
      codes = hn::And(codes, base::bits(top_code(Format)));
    }
    values[Vector] = hn::ConvertTo(floats{}, codes);
  }

  static HWY_INLINE ints pack_codes(const float* columns, const row_scaling& scaling) {
    vec values[vectors];
    if constexpr (vectors == 1) {
      values[0] = hn::LoadU(floats{}, columns);
    } else if constexpr (vectors == 2) {
      hn::LoadInterleaved2(floats{}, columns, values[0], values[1]);
    } else {
      hn::LoadInterleaved4(floats{}, columns, values[0], values[1], values[2], values[3]);
    }
    // Adding 2^23 rounds to nearest even, and leaves the integer in the low bits.
    const vec rounder = base::splat(0x1p23F);
    ints packed = base::bits(0);
    ROWPOOL_UNROLL
    for (std::size_t done = 0; done < vectors; ++done) {
      const std::size_t v = vectors - 1 - done;
      const vec steps =
          hn::Mul(hn::Sub(values[v], base::splat(scaling.bias)), base::splat(scaling.inverse));
      const vec clamped = hn::Min(hn::Max(steps, base::splat(0)),
                                  base::splat(static_cast<float>(top_code(Format))));
      packed = hn::Or(hn::ShiftLeft<code_bits>(packed),
                      hn::Sub(base::as_ints(hn::Add(clamped, rounder)), base::as_ints(rounder)));
    }
    return packed;
  }

  static HWY_INLINE vec decode_fp8(ints byte, const fp8_format& fp8) {
    const ints code = hn::And(byte, base::bits(0x7F));
    const vec magnitude =
        base::decode(fp8.magnitudes, hn::ShiftLeftSame(code, fp8.magnitudes.shift()));
    ints value = hn::Or(base::as_ints(magnitude), hn::ShiftLeft<24>(hn::Xor(byte, code)));
    if constexpr (Format == row_format::fp8_e4m3) {
      value = hn::Or(value, hn::IfThenElseZero(hn::Eq(code, base::bits(fp8.nan_code)),
                                               base::bits(float_quiet_nan)));
    }
    return base::as_floats(value);
  }

  static HWY_INLINE ints encode_fp8(vec value, const fp8_format& fp8) {
    const ints magnitude = hn::AndNot(base::bits(float_sign), base::as_ints(value));
    const ints code = base::encode(fp8.magnitudes, hn::Min(magnitude, base::bits(fp8.largest())));
    return hn::Or(code, hn::And(hn::ShiftRight<24>(base::as_ints(value)), base::bits(0x80)));
  }

  // Highway 1.0.3 truncates when it narrows to BF16.
  static HWY_INLINE ints encode_bf16(vec value) {
    const ints wide = base::as_ints(value);
    const ints odd = hn::And(hn::ShiftRight<16>(wide), base::bits(1));
    const auto is_nan =
        hn::Gt(hn::AndNot(base::bits(float_sign), wide), base::bits(float_infinity));
    const ints rounded = hn::IfThenElse(is_nan, hn::Or(wide, base::bits(float_quiet_nan)),
                                        hn::Add(hn::Add(wide, base::bits(0x7FFF)), odd));
    return hn::And(hn::ShiftRight<16>(rounded), base::bits(0xFFFF));
  }
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
