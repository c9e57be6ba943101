// The lookup's inner loop. For each bag, and each block of columns that fits in registers, it walks
// the bag's indices: it checks one, prefetches the same columns some rows ahead, and folds the row
// in.
//
// A sum makes one multiply-add for each vector. Otherwise it keeps the maximum, or the only row.
// The host's `panel` chooses among the blocks that kernel_set-inl.hpp lists.

#if defined(ROWPOOL_KERNELS_CPU_POOL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_POOL_INL
#undef ROWPOOL_KERNELS_CPU_POOL_INL
#else
#define ROWPOOL_KERNELS_CPU_POOL_INL
#endif

#include <hwy/highway.h>

#include <rowpool/tables/detail/host/portable_kernels.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

#include "block_reader-inl.hpp"
#include "integer_sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

template <class Block, host::reduction Reduction, class Index, input_kind Input, bool Prefetches>
class reducer {
  using ops = typename Block::ops;
  using vec = typename ops::vec;
  using reader = block_reader<Block, Index, Input, Prefetches>;
  static constexpr std::size_t vectors = Block::vectors;
  static constexpr std::size_t unit_vectors = Block::unit::vectors;
  static constexpr bool sums = Reduction == host::reduction::sum;

 public:
  static std::int64_t run(const host::bag_list& bags, const host::column_range& range) {
    reader from(bags, range);
    const bool is_unusual = bags.bypass_cache || (sums && bags.is_mean);
    for (host::bag_cursor<Index> bag(bags); !bag.at_end(); bag.next()) {
      if (HWY_UNLIKELY(!bag.read())) {
        return bag.number();
      }
      from.prefetch_request(bag.end);
      const std::int64_t begin = bag.position;
      do {
        vec result[vectors];
        bag.position = begin;
        if (HWY_UNLIKELY(!reduce(from, bag.position, bag.end, result))) {
          return bag.number();
        }
        if (HWY_UNLIKELY(is_unusual) && sums && bags.is_mean) {
          ops::template multiply<vectors>(result, bag.mean_factor());
        }
        from.store(result, bag.out, HWY_UNLIKELY(is_unusual) && bags.bypass_cache);
      } while (from.next_block());
    }
    return bags.ends.size();
  }

  /// Takes bag i to be index `begin + i` alone. With no loop over a bag, more of its cache misses
  /// overlap.
  static std::int64_t run_one_each(const host::bag_list& bags, const host::column_range& range) {
    reader from(bags, range);
    const bool bypass_cache = bags.bypass_cache;
    const auto out_step = static_cast<host::address>(bags.out_stride);
    host::address out = host::address_of(bags.out);
    const std::int64_t end = bags.begin + bags.ends.size();
    for (std::int64_t i = bags.begin; i != end; ++i, out += out_step) {
      // The processor prefetches nothing for a result within one cache line.
      if (Prefetches && !Block::repeats && reader::out_bytes <= host::cache_line && !bypass_cache) {
        host::prefetch<host::cache_level::l1>(out + 8 * out_step);
      }
      do {
        vec result[vectors];
        [[maybe_unused]] vec bias = ops::splat(0);
        fill(ops::splat(0), result);
        if (HWY_UNLIKELY(!take_row(from, i, bias, result))) {
          return i - bags.begin;
        }
        add_bias(bias, result);
        from.store(result, out, bypass_cache);
      } while (from.next_block());
    }
    return bags.ends.size();
  }

 private:
  static HWY_INLINE void fill(vec value, vec* result) {
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      result[v] = value;
    }
  }

  static HWY_INLINE bool reduce(const reader& from, std::int64_t& i, std::int64_t end,
                                vec* result) {
    const bool from_lowest = Reduction == host::reduction::max && i != end;
    fill(ops::as_floats(ops::bits(from_lowest ? float_sign | float_infinity : 0)), result);
    [[maybe_unused]] vec bias = ops::splat(0);
    if constexpr (sums && sums_integers<Block> && Input != input_kind::weighted) {
      if (end - i >= least_integer_rows && !from.is_weighted() && from.has_fp16_scales() &&
          from.is_full()) {
        i = integer_sums<Block>::run(from, i, end, bias, result);
      }
    }
    for (; i < end; ++i, host::keep_in_register(i)) {
      if (HWY_UNLIKELY(!take_row(from, i, bias, result))) {
        return false;
      }
    }
    add_bias(bias, result);
    return true;
  }

  /// Biases are summed apart from the codes, which leaves one multiply-add for each vector.
  static HWY_INLINE void add_bias([[maybe_unused]] vec bias, [[maybe_unused]] vec* result) {
    if constexpr (sums && Block::unit::has_bias) {
      ROWPOOL_UNROLL
      for (std::size_t v = 0; v < vectors; ++v) {
        result[v] = hn::Add(result[v], hn::DupOdd(bias));
      }
    }
  }

  static HWY_INLINE bool take_row(const reader& from, std::int64_t i, [[maybe_unused]] vec& bias,
                                  vec* result) {
    host::address codes = 0;
    if (HWY_UNLIKELY(!from.rows.find(i, codes))) {
      return false;
    }
    from.prefetch_ahead(i);
    [[maybe_unused]] vec factor = from.weight(i);
    [[maybe_unused]] vec scaling = factor;
    if constexpr (Block::has_scales) {
      scaling = from.scale_and_bias(i, codes);
      if constexpr (sums) {
        scaling = reader::is_plain ? scaling : hn::Mul(scaling, factor);
        bias = hn::Add(bias, scaling);
        factor = hn::DupEven(scaling);
      }
    }
    ROWPOOL_UNROLL
    for (std::size_t u = 0; u < Block::units; ++u) {
      vec values[unit_vectors];
      from.decode(codes, u, values);
      ROWPOOL_UNROLL
      for (std::size_t v = 0; v < unit_vectors; ++v) {
        result[u * unit_vectors + v] =
            fold(u * unit_vectors + v, result[u * unit_vectors + v], values[v], factor, scaling);
      }
    }
    return true;
  }

  static HWY_INLINE vec fold([[maybe_unused]] std::size_t number, vec so_far, vec value, vec factor,
                             [[maybe_unused]] vec scaling) {
    if constexpr (sums) {
      // Adding is quicker, but on Zen it shares its pipes with the conversions of a wide block,
      // which is quickest with a few of each.
      const bool adds = reader::is_plain && !Block::has_scales &&
                        (vectors <= 4 || Block::unit::unit_bytes == sizeof(vec) || number % 4 == 0);
      return adds ? hn::Add(value, so_far) : hn::MulAdd(value, factor, so_far);
    } else {
      if constexpr (Block::unit::has_bias) {
        value = hn::MulAdd(value, hn::DupEven(scaling), hn::DupOdd(scaling));
      } else if constexpr (Block::has_scales) {
        value = hn::Mul(value, scaling);
      }
      return Reduction == host::reduction::max ? ops::max_or_nan(so_far, hn::Mul(value, factor))
                                               : value;
    }
  }
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
