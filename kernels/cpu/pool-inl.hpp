// The lookup's inner loop. One call takes a tile of bags whose rows are known, and one range of
// columns. For each bag, and each block of columns that fits in registers, it walks the bag's rows,
// prefetches the same columns some rows ahead, and stores the block.
//
// - `sum` makes one multiply-add for each vector. An integer row's bias is summed apart.
// - `select` keeps the maximum, or for a sequence lookup the only row.
//
// A `block` is compiled for each format and each power-of-two width. The host's `panel` chooses
// among them.

#if defined(ROWPOOL_KERNELS_CPU_POOL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_POOL_INL
#undef ROWPOOL_KERNELS_CPU_POOL_INL
#else
#define ROWPOOL_KERNELS_CPU_POOL_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <hwy/highway.h>

#include <rowpool/tables/detail/host/portable_kernels.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

#include "codecs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

/// Reduces the columns of `Units` of a codec, side by side. Only a format's widest block `Repeats`
/// across a row.
template <row_format Format, std::size_t Lanes, std::size_t Units, bool Repeats>
class block {
  using ops = lanes<Lanes>;
  using unit = codec<Format, Lanes>;
  using vec = typename ops::vec;
  static constexpr std::size_t vectors = Units * unit::vectors;
  static constexpr std::size_t bytes = Units * unit::unit_bytes;

 public:
  static constexpr std::int32_t columns = Units * unit::unit_columns;

  template <host::reduction Reduction>
  static void reduce(const host::resolved_bags& shared_bags, const host::column_range& range,
                     const host::row_decoding& shared_decoding) {
    // Copies, which the compiler knows that stores to the output cannot change.
    const host::resolved_bags bags = shared_bags;
    const host::row_decoding decoding = shared_decoding;
    const std::size_t code_offset = range.code_offset;
    const std::size_t blocks = Repeats ? static_cast<std::size_t>(range.columns / columns) : 1;
    float* const first_out = bags.out + range.column;
    const bool non_temporal =
        bags.bypass_cache && columns * sizeof(float) % host::cache_line == 0 &&
        is_aligned(first_out, host::cache_line) &&
        static_cast<std::size_t>(bags.out_stride) * sizeof(float) % host::cache_line == 0;
    bag_rows bag{bags, decoding, code_offset, 0, bags.begin};
    for (std::int64_t number = 0; number < bags.count; ++number) {
      bag.begin = bag.end;
      bag.end = bags.ends[number];
      bag.code_offset = code_offset;
      float* out = first_out + number * bags.out_stride;
      vec result[vectors];
      if constexpr (Reduction == host::reduction::sum) {
        // The first block works out each row's scale and the bag's bias for the others.
        float scales[has_scales(Format) && Repeats ? chunk_rows : 1];
        vec bias = ops::splat(0);
        for (std::size_t b = 0; b < blocks; ++b, bag.code_offset += bytes) {
          if (b == 0) {
            sum<true>(bag, scales, bias, result);
          } else {
            sum<false>(bag, scales, bias, result);
          }
          finish_sum(bias, bags.factors[number], result);
          store(result, out + b * columns, non_temporal);
        }
      } else {
        for (std::size_t b = 0; b < blocks; ++b, bag.code_offset += bytes) {
          select<Reduction>(bag, result);
          store(result, out + b * columns, non_temporal);
        }
      }
    }
  }

 private:
  /// This block's columns of one bag.
  struct bag_rows {
    const host::resolved_bags& bags;
    const host::row_decoding& decoding;
    std::size_t code_offset;
    std::int64_t begin;
    std::int64_t end;

    /// Each block prefetches up to its own last byte, which keeps memory evenly busy.
    template <bool First>
    HWY_INLINE void prefetch_ahead(std::int64_t row) const {
      const host::address ahead = (bags.rows + decoding.lookahead)[row];
      if constexpr (First) {
        host::prefetch(ahead + (code_offset - decoding.header_bytes));
      }
      ROWPOOL_UNROLL
      for (std::size_t last = (bytes - 1) % host::cache_line; last < bytes;
           last += host::cache_line) {
        host::prefetch(ahead + (code_offset + decoding.trailer_bytes) + last);
      }
    }

    HWY_INLINE void decode(std::int64_t row, std::size_t u, vec* values) const {
      unit::decode(host::bytes_at(bags.rows[row] + code_offset) + u * unit::unit_bytes,
                   decoding.fp8, values);
    }

    /// The scale in even lanes and the bias in odd ones, so that one conversion serves both.
    [[nodiscard]] HWY_INLINE vec scale_and_bias(std::int64_t row) const {
      const std::byte* scale = host::bytes_at(bags.scales[row] + decoding.scale_offset);
      const std::byte* bias = host::bytes_at(bags.scales[row] + decoding.bias_offset);
      if (HWY_LIKELY(decoding.fp16_pairs)) {
        return from_fp16_pair(load<float>(scale));
      }
      if (decoding.scale_type == scale_type::fp32) {
        return hn::OddEven(ops::splat(load<float>(bias)), ops::splat(load<float>(scale)));
      }
      return from_fp16_pair(
          from_bits(load<std::uint16_t>(scale) | (std::uint32_t{load<std::uint16_t>(bias)} << 16)));
    }
  };

  /// The pair travels as a float, which compilers broadcast straight from memory.
  static HWY_INLINE vec from_fp16_pair(float pair) {
    const hn::Repartition<float, typename ops::halves> pairs;
    return ops::from_fp16(hn::BitCast(typename ops::halves{}, hn::Set(pairs, pair)));
  }

  static HWY_INLINE void fill(vec value, vec* result) {
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      result[v] = value;
    }
  }

  /// Biases are summed apart from the codes, which leaves one multiply-add for each vector.
  template <bool First>
  static HWY_INLINE void sum(const bag_rows& bag, float* scales, vec& bias, vec* result) {
    fill(ops::splat(0), result);
    for (std::int64_t row = bag.begin; row < bag.end; ++row) {
      bag.template prefetch_ahead<First>(row);
      vec scale = ops::splat(has_scales(Format) && !First ? scales[row - bag.begin]
                                                          : bag.bags.weights[row]);
      if constexpr (has_scales(Format) && First) {
        const vec weighted = hn::Mul(bag.scale_and_bias(row), scale);
        bias = hn::Add(bias, weighted);
        scale = hn::DupEven(weighted);
        if constexpr (Repeats) {
          scales[row - bag.begin] = hn::GetLane(weighted);
        }
      }
      ROWPOOL_UNROLL
      for (std::size_t u = 0; u < Units; ++u) {
        vec values[unit::vectors];
        bag.decode(row, u, values);
        ROWPOOL_UNROLL
        for (std::size_t v = 0; v < unit::vectors; ++v) {
          vec& total = result[u * unit::vectors + v];
          total = hn::MulAdd(values[v], scale, total);
        }
      }
    }
  }

  static HWY_INLINE void finish_sum([[maybe_unused]] vec bias, float factor, vec* result) {
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      if constexpr (has_scales(Format)) {
        result[v] = hn::Add(result[v], hn::DupOdd(bias));
      }
      result[v] = hn::Mul(result[v], ops::splat(factor));
    }
  }

  /// The reductions that pick a value rather than add: the maximum, or the only row.
  template <host::reduction Reduction>
  static HWY_INLINE void select(const bag_rows& bag, vec* result) {
    constexpr bool is_max = Reduction == host::reduction::max;
    fill(ops::as_floats(ops::bits(is_max && bag.begin < bag.end ? float_sign | float_infinity : 0)),
         result);
    for (std::int64_t row = bag.begin; row < bag.end; ++row) {
      bag.template prefetch_ahead<true>(row);
      [[maybe_unused]] vec scaling = ops::splat(0);
      if constexpr (has_scales(Format)) {
        scaling = bag.scale_and_bias(row);
      }
      ROWPOOL_UNROLL
      for (std::size_t u = 0; u < Units; ++u) {
        vec values[unit::vectors];
        bag.decode(row, u, values);
        ROWPOOL_UNROLL
        for (std::size_t v = 0; v < unit::vectors; ++v) {
          vec value = values[v];
          if constexpr (has_scales(Format)) {
            value = hn::MulAdd(value, hn::DupEven(scaling), hn::DupOdd(scaling));
          }
          vec& best = result[u * unit::vectors + v];
          best =
              is_max ? max_or_nan(best, hn::Mul(value, ops::splat(bag.bags.weights[row]))) : value;
        }
      }
      if constexpr (!is_max) {
        break;
      }
    }
  }

  static HWY_INLINE void store(vec* result, float* out, bool non_temporal) {
    if constexpr (unit::vectors > 1) {
      ROWPOOL_UNROLL
      for (std::size_t u = 0; u < Units; ++u) {
        unit::sort_columns(result + u * unit::vectors);
      }
    }
    if constexpr (Lanes >= 4) {
      if (non_temporal) {
        ROWPOOL_UNROLL
        for (std::size_t v = 0; v < vectors; ++v) {
          hn::Stream(result[v], typename ops::floats{}, out + v * Lanes);
        }
        return;
      }
    }
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      hn::StoreU(result[v], typename ops::floats{}, out + v * Lanes);
    }
  }

  static HWY_INLINE vec max_or_nan(vec so_far, vec next) {
    return hn::IfThenElse(hn::Or(hn::Gt(next, so_far), hn::IsNaN(next)), next, so_far);
  }
};

/// A sequence lookup of rows that need no decoding. A large output whose rows are whole cache lines
/// gets non-temporal stores; any other goes to the portable copy.
inline void copy_rows(const host::resolved_bags& from, std::size_t bytes, std::int32_t lookahead,
                      std::byte* to, std::int64_t to_stride) {
  const bool whole_lines = is_aligned(to, host::cache_line) &&
                           (bytes | static_cast<std::size_t>(to_stride)) % host::cache_line == 0;
  if (!from.bypass_cache || !whole_lines) {
    host::portable_copy(from, bytes, lookahead, to, to_stride);
    return;
  }
  const hn::ScalableTag<std::uint8_t> tag;
  std::int32_t row = from.begin;
  for (std::int32_t bag = 0; bag < from.count; ++bag) {
    auto* out = reinterpret_cast<std::uint8_t*>(to + bag * to_stride);
    if (row == from.ends[bag]) {
      std::memset(out, 0, bytes);
      continue;
    }
    host::prefetch_lines(from.rows[row + lookahead], std::min(bytes, host::max_prefetch_bytes));
    const auto* source = reinterpret_cast<const std::uint8_t*>(host::bytes_at(from.rows[row++]));
    for (std::size_t offset = 0; offset < bytes; offset += Lanes(tag)) {
      Stream(LoadU(tag, source + offset), tag, out + offset);
    }
  }
}

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
