// Sums the first rows of a long, unweighted bag of integer rows exactly, in integers.
//
// FP16 scales whose exponents are within four of each other are all 15-bit multiples of one power
// of two. Two rows are interleaved by 16-bit words, and one instruction multiplies a code of each
// by its multiple and adds the two. That takes about half the instructions of converting each code.
// The window of exponents lies around the first row's. From the first pair with a scale outside it,
// the bag goes on in floats. So the result depends on the bag's rows alone.

#if defined(ROWPOOL_KERNELS_CPU_INTEGER_SUMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_INTEGER_SUMS_INL
#undef ROWPOOL_KERNELS_CPU_INTEGER_SUMS_INL
#else
#define ROWPOOL_KERNELS_CPU_INTEGER_SUMS_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <hwy/highway.h>

#include "block_reader-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

/// A shorter bag does not repay the conversion of its sums.
inline constexpr std::int64_t least_integer_rows = 12;

/// Only x86 multiplies and adds pairs in one instruction. Each step reads two or four units.
template <class Block>
inline constexpr bool sums_integers =
    HWY_ARCH_X86&& Block::unit::has_bias&& Block::ops::converts_fp16&& Block::units % 2 == 0 &&
    Block::vectors >= 4 && sizeof(typename Block::ops::vec) >= 32;

template <class Block>
class integer_sums {
  using ops = typename Block::ops;
  using vec = typename ops::vec;
  using ints = typename ops::ints;
  using shorts = hn::Repartition<std::int16_t, typename ops::floats>;
  using unsigned_shorts = hn::RebindToUnsigned<shorts>;
  static constexpr std::size_t fields = Block::unit::vectors;  ///< Codes in a byte.
  static constexpr int bits = 8 / fields;
  static constexpr std::size_t unit_bytes = Block::unit::unit_bytes;
  static_assert(std::int64_t{255} * 0x7FFF * chunk_rows < std::int64_t{1} << 31);

 public:
  /// Sets `result`, and the odd lanes of `bias`, to the sums of the rows before the position that
  /// it returns.
  template <class Reader>
  static HWY_INLINE std::int64_t run(const Reader& from, std::int64_t i, std::int64_t end,
                                     vec& bias, vec* result) {
    host::address a = 0;
    host::address b = 0;
    const window scales(from.rows.find(i, a) ? load<std::uint16_t>(from.scale_at(i, a)) : 0);
    ints sums[Block::vectors];
    ROWPOOL_UNROLL
    for (ints& each : sums) {
      each = ops::bits(0);
    }
    for (const std::int64_t last = end - 1; i < last; i += 2) {
      if (HWY_UNLIKELY(!from.rows.find(i, a) || !from.rows.find(i + 1, b) ||
                       !scales.holds(from.scale_at(i, a)) ||
                       !scales.holds(from.scale_at(i + 1, b)))) {
        break;
      }
      from.prefetch_ahead(i);
      from.prefetch_ahead(i + 1);
      const vec pairs = ops::from_fp16(
          hn::BitCast(typename ops::halves{}, hn::OddEven(from.fp16_pair(from.scale_at(i + 1, b)),
                                                          from.fp16_pair(from.scale_at(i, a)))));
      bias = hn::Add(bias, pairs);
      add_rows(host::bytes_at(a), host::bytes_at(b), scales.multiples(pairs), sums);
    }
    bias = hn::Add(bias, hn::Shuffle1032(bias));
    to_floats(sums, scales.unit(), result);
    return i;
  }

 private:
  /// Five exponents of positive, finite FP16 values. Subnormals and zero go with the lowest.
  class window {
   public:
    HWY_INLINE explicit window(std::int32_t middle)
        : exponent_(static_cast<std::uint32_t>(HWY_MIN(HWY_MAX((middle >> 10) - 2, 1), 26))),
          low_((exponent_ - (exponent_ == 1 ? 1 : 0)) << 10),
          span_(((exponent_ + 5) << 10) - low_) {}

    [[nodiscard]] HWY_INLINE bool holds(const std::byte* scale) const {
      return load<std::uint16_t>(scale) - low_ < span_;
    }

    /// The last place of the lowest exponent.
    [[nodiscard]] HWY_INLINE vec unit() const {
      return ops::as_floats(ops::bits((127 - 25 + exponent_) << 23));
    }

    /// The scales in lanes 0 and 2 of every four, as multiples of `unit()` in alternate words.
    [[nodiscard]] HWY_INLINE auto multiples(vec pairs) const {
      const vec inverse = ops::as_floats(ops::bits((127 + 25 - exponent_) << 23));
      // Adding 2^23 leaves an integer in the low bits.
      const ints whole = ops::as_ints(hn::MulAdd(pairs, inverse, ops::splat(0x1p23F)));
      return hn::BitCast(shorts{}, hn::TableLookupBytes(whole, ops::bits(0x0908'0100)));
    }

   private:
    std::uint32_t exponent_;
    std::uint32_t low_;
    std::uint32_t span_;
  };

  static HWY_INLINE void add_rows(const std::byte* a, const std::byte* b, hn::Vec<shorts> multiples,
                                  ints* sums) {
    std::size_t u = 0;
    ROWPOOL_UNROLL
    for (; u + 4 <= Block::units; u += 4) {
      const auto of_a = ops::load(unsigned_shorts{}, a + u * unit_bytes);
      const auto of_b = ops::load(unsigned_shorts{}, b + u * unit_bytes);
      add_words(hn::InterleaveLower(unsigned_shorts{}, of_a, of_b), multiples, sums + u * fields);
      add_words(hn::InterleaveUpper(unsigned_shorts{}, of_a, of_b), multiples,
                sums + (u + 2) * fields);
    }
    if constexpr (Block::units % 4 != 0) {
      const ints of_a = ops::load_widened(typename ops::halves{}, a + u * unit_bytes);
      const ints of_b = ops::load_widened(typename ops::halves{}, b + u * unit_bytes);
      add_words(hn::BitCast(unsigned_shorts{}, hn::Or(of_a, hn::ShiftLeft<16>(of_b))), multiples,
                sums + u * fields);
    }
  }

  /// Adds to the sums of the words' even bytes, and then to those of their odd bytes. A byte's sum
  /// f has its codes up to f, which saves a shift for each.
  static HWY_INLINE void add_words(hn::Vec<unsigned_shorts> words, hn::Vec<shorts> multiples,
                                   ints* sums) {
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < 2 * fields; ++v) {
      auto codes = v < fields ? words : hn::ShiftRight<8>(words);
      if (v + 1 < 2 * fields) {
        const auto mask = static_cast<std::uint16_t>((1U << (bits * (v % fields + 1))) - 1);
        codes = hn::And(codes, hn::Set(unsigned_shorts{}, mask));
      }
      ints unused = ops::bits(0);
      sums[v] = hn::ReorderWidenMulAccumulate(typename ops::words{}, hn::BitCast(shorts{}, codes),
                                              multiples, sums[v], unused);
    }
  }

  /// Leaves the columns in the order that the codec decodes them in.
  static HWY_INLINE void to_floats(const ints* sums, vec unit, vec* result) {
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < Block::vectors; ++v) {
      const std::size_t f = v % fields;
      const ints own =
          f == 0 ? sums[v]
                 : hn::ShiftRightSame(hn::Sub(sums[v], sums[v - 1]), bits * static_cast<int>(f));
      result[v] = hn::Mul(hn::ConvertTo(typename ops::floats{}, own), unit);
    }
    ROWPOOL_UNROLL
    for (std::size_t pair = 0; pair < Block::vectors / 2; ++pair) {
      vec* even = result + pair / fields * 2 * fields + pair % fields;
      ops::zip(even[0], even[fields]);
    }
    ROWPOOL_UNROLL
    for (std::size_t four = 0; four < Block::units / 4 * fields; ++four) {
      vec* first = result + four / fields * 4 * fields + four % fields;
      merge_halves(first[0], first[fields], first[2 * fields], first[3 * fields]);
    }
  }

  /// Interleaving works within 16 bytes. So `a` and `b` have the first eight columns of every
  /// sixteen, and `c` and `d` the others.
  static HWY_INLINE void merge_halves(vec& a, vec& b, vec& c, vec& d) {
    std::swap(b, c);
    if constexpr (sizeof(vec) == 64) {
      const typename ops::floats tag;
      for (const auto& [low, high] : {std::pair(&a, &b), std::pair(&c, &d)}) {
        const vec lower = hn::ConcatLowerLower(tag, *high, *low);
        *high = hn::ConcatUpperUpper(tag, *high, *low);
        *low = lower;
      }
    }
  }
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
