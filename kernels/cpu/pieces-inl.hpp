// The pieces of any block format, on vectors. <rowpool/formats/detail/block_pieces.hpp> says how a
// format describes them.
//
// A piece's codes become 16 signed bytes, which each 128 bits of a vector hold alike. One shuffle
// then puts a vector's worth of them at the tops of its lanes, with no traffic between its halves.

#if defined(ROWPOOL_KERNELS_CPU_PIECES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_PIECES_INL
#undef ROWPOOL_KERNELS_CPU_PIECES_INL
#else
#define ROWPOOL_KERNELS_CPU_PIECES_INL
#endif

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <hwy/highway.h>

#include "codecs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

/// A float for each value of a byte. Broadcasting one from memory takes no arithmetic unit.
using byte_table = std::array<float, 256>;

/// Indexed from -128 on.
inline constexpr byte_table small_integers = [] {
  byte_table made{};
  for (std::size_t i = 0; i < made.size(); ++i) {
    made[i] = static_cast<float>(i) - 128;
  }
  return made;
}();

template <scale_coding Coding>
const byte_table& byte_scales() {
  static const byte_table scales = [] {
    byte_table made{};
    for (std::uint32_t bits = 0; bits < made.size(); ++bits) {
      made[bits] = decode_scale<Coding>(bits);
    }
    return made;
  }();
  return scales;
}

/// The shuffle that puts byte i at the top of lane i, over zeros.
alignas(64) inline constexpr std::array<std::uint32_t, piece_values> to_lane_tops = [] {
  std::array<std::uint32_t, piece_values> made{};
  for (std::uint32_t i = 0; i < made.size(); ++i) {
    made[i] = i << 24 | 0x80'8080U;
  }
  return made;
}();

template <class Traits, std::size_t Lanes>
class piece_codec {
  using ops = lanes<Lanes>;
  using vec = typename ops::vec;
  using byte_tag = hn::Repartition<std::uint8_t, typename ops::floats>;
  using bytes = hn::Vec<byte_tag>;
  static constexpr block_coding coding = Traits::coding;
  /// A code at the top of its lane is 2^24 times too large. Most scales have the range to undo
  /// that.
  static constexpr bool leaves_on_top =
      coding.scale == scale_coding::fp16 || has_table_scale(Traits::format);

 public:
  /// It decodes this many columns at once: one piece, or two if E4M3's codec takes as many.
  static constexpr unsigned columns =
      coding.meaning == code_meaning::e4m3 && Lanes == 16 ? 32 : piece_values;
  static constexpr std::size_t vectors = columns / Lanes;

  struct decoded {
    vec codes[vectors];
    vec scale;
    vec minimum;

    HWY_INLINE vec operator[](std::size_t v) const {
      return coding.has_minimum ? hn::MulSub(codes[v], scale, minimum) : hn::Mul(codes[v], scale);
    }

    [[nodiscard]] HWY_INLINE vec added_to(std::size_t v, vec sum) const {
      return coding.has_minimum ? hn::Add((*this)[v], sum) : hn::MulAdd(codes[v], scale, sum);
    }
  };

  HWY_INLINE explicit piece_codec(float table_scale)
      : unit_(table_scale * (leaves_on_top ? 0x1p-24F : 1)) {
    if constexpr (coding.scale != scale_coding::fp16) {
      byte_scales_ = byte_scales<coding.scale>().data();
    }
  }

  /// What `decode` takes for a row of this weight.
  [[nodiscard]] HWY_INLINE float factor_for(float weight) const { return weight * unit_; }

  /// Whether that, times the smallest scale, would lose bits that the result needs.
  [[nodiscard]] static HWY_INLINE bool underflows(float weight, float table_scale) {
    return leaves_on_top && weight != 0 && std::abs(weight * table_scale) < 0x1p-78F;
  }

  /// A row from one of its blocks on.
  static HWY_INLINE block_row from_block(const block_row& row, std::size_t block) {
    return {row.codes + block * Traits::block_bytes,
            row.scales + (Traits::scales == scaling::beside_blocks ? block : 0)};
  }

  /// The columns from `number * columns` on. Where `number` is a constant, so are the places and
  /// the shifts, and pieces share the work on their scales.
  [[nodiscard]] HWY_INLINE decoded decode(const block_row& row, unsigned number, vec factor) const {
    const row_piece<Traits> piece(number * (columns / piece_values));
    const piece_scales scales = piece.scales_in(row);
    decoded made{};  // An implicit constructor would lack the target options that NEON needs.
    made.scale = made.minimum = hn::Mul(scale_of(scales.scale), factor);
    if constexpr (coding.has_steps) {
      made.scale = hn::Mul(made.scale, steps_of(scales.steps));
    }
    if constexpr (coding.has_minimum) {
      made.minimum =
          hn::Mul(hn::Mul(scale_of(scales.minimum), hn::Mul(factor, ops::splat(0x1p24F))),
                  steps_of(scales.minimum_steps));
    }
    const std::byte* block = row.codes + piece.block_offset();
    const piece_place place = Traits::place_of(piece.within);
    if constexpr (coding.meaning == code_meaning::e4m3) {
      ROWPOOL_UNROLL
      for (std::size_t v = 0; v < vectors; v += 2) {
        codec<row_format::fp8_e4m3, Lanes>::decode(block + place.low + v * Lanes, {},
                                                   made.codes + v);
      }
    } else {
      widen(signed_codes(block, place), made.codes);
    }
    return made;
  }

 private:
  [[nodiscard]] HWY_INLINE vec scale_of(std::uint32_t bits) const {
    if constexpr (coding.scale == scale_coding::fp16) {
      return ops::from_fp16(hn::Set(typename ops::halves{}, static_cast<std::uint16_t>(bits)));
    } else {
      return ops::splat(byte_scales_[bits]);
    }
  }

  static HWY_INLINE vec steps_of(int steps) {
    return ops::splat((small_integers.data() + 128)[steps]);
  }

  static HWY_INLINE bytes sixteen_at(const void* from) {
    return hn::LoadDup128(byte_tag{}, static_cast<const std::uint8_t*>(from));
  }

  /// `Count` bits of each byte, from bit `shift` on.
  template <int Count>
  static HWY_INLINE bytes field(bytes from, unsigned shift) {
    const hn::Repartition<std::uint16_t, byte_tag> pairs;
    const auto shifted = hn::ShiftRightSame(hn::BitCast(pairs, from), static_cast<int>(shift));
    return hn::And(hn::BitCast(byte_tag{}, shifted), hn::Set(byte_tag{}, (1 << Count) - 1));
  }

  static HWY_INLINE bytes unsigned_codes(const std::byte* block, const piece_place& place) {
    if constexpr (coding.packing == code_packing::planes) {
      const bytes low = field<4>(sixteen_at(block + place.low), place.low_shift);
      if constexpr (Traits::bits > 4) {
        const hn::Repartition<std::uint16_t, byte_tag> pairs;
        const bytes high =
            field<Traits::bits - 4>(sixteen_at(block + place.high), place.high_shift);
        return hn::Or(low, hn::BitCast(byte_tag{}, hn::ShiftLeft<4>(hn::BitCast(pairs, high))));
      } else {
        return low;
      }
    } else {
      const hn::Repartition<std::uint64_t, byte_tag> eights;
      const auto low = hn::Set(eights, load<std::uint64_t>(block + place.low));
      const auto high = hn::ShiftRight<4>(low);
      return field<4>(coding.packing == code_packing::halves
                          ? hn::BitCast(byte_tag{}, hn::InterleaveLower(eights, low, high))
                          : hn::InterleaveLower(byte_tag{}, hn::BitCast(byte_tag{}, low),
                                                hn::BitCast(byte_tag{}, high)),
                      0);
    }
  }

  static HWY_INLINE bytes signed_codes(const std::byte* block, const piece_place& place) {
    if constexpr (coding.packing == code_packing::bytes) {
      return sixteen_at(block + place.low);
    } else if constexpr (coding.meaning == code_meaning::level) {
      return hn::TableLookupBytes(sixteen_at(&Traits::coding.levels), unsigned_codes(block, place));
    } else {
      return hn::Sub(unsigned_codes(block, place), hn::Set(byte_tag{}, coding.zero));
    }
  }

  static HWY_INLINE void widen(bytes codes, vec* values) {
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      const bytes shuffle = ops::load(
          byte_tag{}, reinterpret_cast<const std::byte*>(to_lane_tops.data() + v * Lanes));
      const auto on_top =
          hn::BitCast(typename ops::words{}, hn::TableLookupBytesOr0(codes, shuffle));
      values[v] = hn::ConvertTo(typename ops::floats{},
                                leaves_on_top ? on_top : hn::ShiftRight<24>(on_top));
    }
  }

  float unit_;
  const float* byte_scales_ = nullptr;
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
