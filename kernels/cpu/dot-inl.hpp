// Dot products of one query with rows of any format, four rows at a time. They share the query's
// loads, and the additions across their lanes. A row's bits do not depend on the other three.

#if defined(ROWPOOL_KERNELS_CPU_DOT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_DOT_INL
#undef ROWPOOL_KERNELS_CPU_DOT_INL
#else
#define ROWPOOL_KERNELS_CPU_DOT_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <hwy/highway.h>

#include <rowpool/tables/detail/host/portable_kernels.hpp>

#include "pieces-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

template <class Traits, std::size_t FullLanes>
class dot_products {
  static constexpr row_format format = Traits::format;
  static constexpr std::size_t at_once = 4;
  using address = host::address;
  using quad = lanes<at_once>;
  using by_row = typename quad::vec;

 public:
  static bool run(const host::bag_list& bags, const host::column_range& range,
                  const host::dot_query& query, float* scores) {
    return bags.indices.element_bytes() == 4 ? run_as<std::int32_t>(bags, range, query, scores)
                                             : run_as<std::int64_t>(bags, range, query, scores);
  }

 private:
  struct four_rows {
    address codes[at_once];
    address scales[at_once];
    address ahead[at_once];
  };

  template <class Index>
  static HWY_INLINE bool run_as(const host::bag_list& bags, const host::column_range& given,
                                const host::dot_query& query, float* scores) {
    const host::column_range range = given;
    const host::row_finder<Index> finder(bags, 0);
    const std::int64_t end = bags.indices.size();
    const std::int64_t prefetch_end = bags.prefetch_end;
    const address last_byte = range.code_offset + range.trailer_bytes - 1 +
                              static_cast<address>(code_bytes(format, range.columns));
    for (std::int64_t first = bags.begin; first < end;
         first += std::int64_t{at_once}, scores += at_once) {
      four_rows rows;
      ROWPOOL_UNROLL
      for (std::size_t r = 0; r < at_once; ++r) {
        // The last row stands in for any that are missing.
        const std::int64_t i = std::min(first + static_cast<std::int64_t>(r), end - 1);
        address row = 0;
        if (HWY_UNLIKELY(!finder.find(i, row))) {
          return false;
        }
        rows.codes[r] = row + range.code_offset;
        rows.scales[r] = has_scales(format) ? host::scales_of(bags, i, row) : 0;
        rows.ahead[r] = i < prefetch_end ? finder.row_ahead(i) : row;
        host::prefetch(rows.ahead[r] + last_byte);
      }
      const by_row found = scores_of(rows, range, query);
      if (HWY_LIKELY(end - first >= std::int64_t{at_once})) {
        hn::StoreU(found, typename quad::floats{}, scores);
      } else {
        float all[at_once];
        hn::StoreU(found, typename quad::floats{}, all);
        std::copy_n(all, end - first, scores);
      }
    }
    return true;
  }

  static HWY_INLINE by_row scores_of(const four_rows& rows, const host::column_range& range,
                                     const host::dot_query& query) {
    if constexpr (block_format<Traits>) {
      return of_pieces(rows, range, query.values);
    } else {
      by_row found = of_units<FullLanes>(rows, range, query.values, 0);
      if constexpr (has_row_scales(format)) {
        found = hn::Mul(found, scales_at(rows, range.scale_offset, range.scale_type));
      }
      if constexpr (has_biases(format)) {
        found = hn::MulAdd(scales_at(rows, range.bias_offset, range.scale_type),
                           quad::splat(query.sum), found);
      }
      return found;
    }
  }

  static HWY_INLINE by_row of_pieces(const four_rows& rows, const host::column_range& range,
                                     const float* query) {
    using ops = lanes<FullLanes>;
    using pieces = piece_codec<Traits, FullLanes>;
    const pieces codec(range.table_scale);
    const auto factor = ops::splat(codec.factor_for(1));
    typename ops::vec sums[at_once] = {ops::splat(0), ops::splat(0), ops::splat(0), ops::splat(0)};
    constexpr unsigned span = std::min(Traits::block_values, 32);
    constexpr unsigned steps = span / pieces::columns;
    const std::size_t blocks = to_size(range.columns) / Traits::block_values;
    for (std::size_t block = 0; block < blocks; ++block) {
      ROWPOOL_UNROLL
      for (unsigned part = 0; part < Traits::block_values / span; ++part, query += span) {
        ROWPOOL_UNROLL
        for (std::size_t r = 0; r < at_once; ++r) {
          host::prefetch(rows.ahead[r] + block * Traits::block_bytes +
                         part * span * Traits::block_bytes / Traits::block_values);
          const block_row row = pieces::from_block(
              {host::bytes_at(rows.codes[r]), host::bytes_at(rows.scales[r] + range.scale_offset)},
              block);
          ROWPOOL_UNROLL
          for (unsigned step = 0; step < steps; ++step) {
            const auto values = codec.decode(row, part * steps + step, factor);
            ROWPOOL_UNROLL
            for (std::size_t v = 0; v < pieces::vectors; ++v) {
              sums[r] = hn::MulAdd(values[v],
                                   ops::load_floats(query + step * pieces::columns + v * FullLanes),
                                   sums[r]);
            }
          }
        }
      }
    }
    return totals<FullLanes>(sums);
  }

  /// Of the codes from `column` on: in ever narrower vectors, and then one at a time.
  template <std::size_t Lanes>
  static HWY_INLINE by_row of_units(const four_rows& rows, const host::column_range& range,
                                    const float* query, std::int64_t column) {
    using ops = lanes<Lanes>;
    using unit = codec<format, Lanes>;
    // Two sums for each row keep both multipliers busy.
    constexpr std::size_t units = unit::vectors == 1 ? 2 : 1;
    constexpr auto step = static_cast<std::int64_t>(units * unit::unit_columns);
    typename ops::vec sums[2][at_once];
    ROWPOOL_UNROLL
    for (std::size_t r = 0; r < at_once; ++r) {
      sums[0][r] = sums[1][r] = ops::splat(0);
    }
    for (auto place = static_cast<address>(code_bytes(format, column));
         column + step <= range.columns; column += step, place += units * unit::unit_bytes) {
      typename ops::vec asked[units * unit::vectors];
      load_query<unit, ops, units * unit::vectors>(query + column, asked);
      ROWPOOL_UNROLL
      for (std::size_t r = 0; r < at_once; ++r) {
        host::prefetch_lines(rows.ahead[r] + place, units * unit::unit_bytes);
        typename ops::vec values[units * unit::vectors];
        ROWPOOL_UNROLL
        for (std::size_t u = 0; u < units; ++u) {
          unit::decode(host::bytes_at(rows.codes[r] + place + u * unit::unit_bytes), range.fp8,
                       values + u);
        }
        ROWPOOL_UNROLL
        for (std::size_t v = 0; v < units * unit::vectors; ++v) {
          sums[v % 2][r] = hn::MulAdd(values[v], asked[v], sums[v % 2][r]);
        }
      }
    }
    ROWPOOL_UNROLL
    for (std::size_t r = 0; r < at_once; ++r) {
      sums[0][r] = hn::Add(sums[0][r], sums[1][r]);
    }
    const by_row found = totals<Lanes>(sums[0]);
    if (HWY_LIKELY(column == range.columns)) {
      return found;
    }
    if constexpr (Lanes > at_once) {
      return hn::Add(found, of_units<Lanes / 2>(rows, range, query, column));
    } else {
      return hn::Add(found, of_values(rows, range, query, column));
    }
  }

  static HWY_NOINLINE by_row of_values(const four_rows rows, const host::column_range range,
                                       const float* query, std::int64_t column) {
    float sums[at_once] = {};
    for (; column < range.columns; ++column) {
      for (std::size_t r = 0; r < at_once; ++r) {
        sums[r] += query[column] * Traits::decode(host::bytes_at(rows.codes[r]), column, range.fp8);
      }
    }
    return quad::load_floats(sums);
  }

  template <class Unit, class Ops, std::size_t Vectors>
  static HWY_INLINE void load_query(const float* query, typename Ops::vec* values) {
    if constexpr (Traits::bits < 8) {
      Unit::load_columns(query, values);
    } else {
      ROWPOOL_UNROLL
      for (std::size_t v = 0; v < Vectors; ++v) {
        values[v] = Ops::load_floats(query + v * hn::MaxLanes(typename Ops::floats{}));
      }
    }
  }

  /// Lane r has the sum of the lanes of `sums[r]`.
  template <std::size_t Lanes>
  static HWY_INLINE by_row totals(const typename lanes<Lanes>::vec* sums) {
    const typename lanes<Lanes>::floats all;
    const hn::Repartition<std::uint64_t, decltype(all)> pairs;
    // These shuffles stay within each 128 bits.
    const auto front = hn::BitCast(pairs, hn::Add(hn::InterleaveLower(all, sums[0], sums[1]),
                                                  hn::InterleaveUpper(all, sums[0], sums[1])));
    const auto back = hn::BitCast(pairs, hn::Add(hn::InterleaveLower(all, sums[2], sums[3]),
                                                 hn::InterleaveUpper(all, sums[2], sums[3])));
    return add_halves<Lanes>(hn::Add(hn::BitCast(all, hn::InterleaveLower(pairs, front, back)),
                                     hn::BitCast(all, hn::InterleaveUpper(pairs, front, back))));
  }

  template <std::size_t Lanes>
  static HWY_INLINE by_row add_halves(typename lanes<Lanes>::vec whole) {
    if constexpr (Lanes == at_once) {
      return whole;
    } else {
      const typename lanes<Lanes / 2>::floats half;
      return add_halves<Lanes / 2>(hn::Add(hn::LowerHalf(half, whole), hn::UpperHalf(half, whole)));
    }
  }

  /// Each row's scale or bias.
  static HWY_INLINE by_row scales_at(const four_rows& rows, address offset, scale_type type) {
    if (HWY_LIKELY(type == scale_type::fp16)) {
      std::uint64_t four = 0;
      ROWPOOL_UNROLL
      for (std::size_t r = 0; r < at_once; ++r) {
        four |= std::uint64_t{load<std::uint16_t>(host::bytes_at(rows.scales[r] + offset))}
                << 16 * r;
      }
      return quad::from_fp16(
          hn::BitCast(typename quad::halves{}, hn::Set(hn::FixedTag<std::uint64_t, 1>{}, four)));
    }
    float four[at_once];
    ROWPOOL_UNROLL
    for (std::size_t r = 0; r < at_once; ++r) {
      four[r] = load_scale(host::bytes_at(rows.scales[r] + offset), type);
    }
    return quad::load_floats(four);
  }
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
