// The lookup's inner loop for block formats, whose rows are mostly wide.
//
// A bag goes in strips of a few rows, front to back, and its result waits in the output for the
// next strip. Each span of columns stays in registers for a strip, while the same span of some
// later rows is prefetched. Every column takes its rows in index order.

#if defined(ROWPOOL_KERNELS_CPU_POOL_PIECES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_POOL_PIECES_INL
#undef ROWPOOL_KERNELS_CPU_POOL_PIECES_INL
#else
#define ROWPOOL_KERNELS_CPU_POOL_PIECES_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <hwy/highway.h>

#include <rowpool/tables/detail/host/bag_ends.hpp>
#include <rowpool/tables/detail/host/portable_kernels.hpp>

#include "pieces-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

template <class Traits, std::size_t Lanes, host::reduction Reduction>
class piece_reducer {
  using ops = lanes<Lanes>;
  using vec = typename ops::vec;
  using codec = piece_codec<Traits, Lanes>;
  using address = host::address;
  static constexpr std::int64_t most_rows = Reduction == host::reduction::single ? 1 : 16;

 public:
  /// As many as eight vectors hold, which share what they can of their loads and scales.
  static constexpr unsigned span_columns = Lanes == 4 ? 32 : 64;

  static std::int64_t run(const host::bag_list& bags, const host::column_range& range) {
    const host::row_finder<void> rows(bags, 0);
    piece_reducer strip(range);
    for (host::bag_cursor<void> bag(bags); !bag.at_end(); bag.next()) {
      if (!bag.read()) {
        return bag.number();
      }
      if (has_tiny_weight(bags, range, bag)) {
        host::bag_list one = bags;
        host::skip_bags(one, bag.number(), bag.position);
        one.ends = one.ends.subspan(0, 1);
        if (host::portable_reduce<Traits::compiled_as, Reduction>(one, range) == 0) {
          return bag.number();
        }
        bag.position = bag.end;
        continue;
      }
      if (bag.position == bag.end) {
        std::fill_n(reinterpret_cast<float*>(host::writable_at(bag.out)), range.columns, 0.0F);
      }
      for (bool is_first = true; bag.position < bag.end; is_first = false) {
        const std::int64_t left = bag.end - bag.position;
        const bool is_last = left <= most_rows;
        const std::int64_t count = is_last ? left : std::min(most_rows, (left + 1) / 2);
        if (!strip.take(bags, rows, range, bag.position, count)) {
          return bag.number();
        }
        bag.position += count;
        strip.fold({host::writable_at(bag.out), is_first, is_first && is_last && bags.bypass_cache,
                    is_last && bags.is_mean ? bag.mean_factor() : 1});
      }
    }
    return bags.ends.size();
  }

 private:
  struct strip_row {
    block_row row;
    address ahead;  ///< The codes of a later row.
    float factor;
  };

  struct destination {
    std::byte* out;
    bool is_first;
    bool bypass_cache;
    float factor;
  };

  HWY_INLINE explicit piece_reducer(const host::column_range& range)
      : codec_(range.table_scale),
        columns_(static_cast<unsigned>(range.columns)),
        bytes_(static_cast<address>(code_bytes(Traits::format, range.columns))) {}

  static HWY_INLINE bool has_tiny_weight(const host::bag_list& bags,
                                         const host::column_range& range,
                                         const host::bag_cursor<void>& bag) {
    return bags.weights != nullptr &&
           std::any_of(bags.weights + bag.position, bags.weights + bag.end,
                       [&](float weight) { return codec::underflows(weight, range.table_scale); });
  }

  HWY_INLINE bool take(const host::bag_list& bags, const host::row_finder<void>& rows,
                       const host::column_range& range, std::int64_t first, std::int64_t count) {
    count_ = count;
    for (std::int64_t r = 0; r < count; ++r) {
      const std::int64_t i = first + r;
      address row = 0;
      if (!rows.find(i, row)) {
        return false;
      }
      const address ahead = rows.row_ahead(i) + range.code_offset;
      rows_[r] = {{host::bytes_at(row + range.code_offset),
                   host::bytes_at(host::scales_of(bags, i, row) + range.scale_offset)},
                  ahead,
                  codec_.factor_for(bags.weights != nullptr ? bags.weights[i] : 1)};
      host::prefetch(ahead + bytes_ - 1);
      if (Traits::scales == scaling::beside_blocks && bags.scales == nullptr) {
        host::prefetch_bytes(rows.row_ahead(i) + range.scale_offset,
                             columns_ / Traits::block_values);
      }
    }
    return true;
  }

  HWY_INLINE void fold(const destination& to) const {
    constexpr unsigned block = Traits::block_values;
    constexpr unsigned at_once = std::max(block, span_columns);
    std::size_t first = 0;
    for (; (first * block) + at_once <= columns_; first += at_once / block) {
      fold_spans(first, to, std::make_integer_sequence<unsigned, at_once / span_columns>());
    }
    if constexpr (block < span_columns) {
      for (; first * block < columns_; ++first) {
        fold_span<block, 0>(first, to);
      }
    }
  }

  template <unsigned... Span>
  HWY_INLINE void fold_spans(std::size_t block, const destination& to,
                             std::integer_sequence<unsigned, Span...> /*all*/) const {
    (fold_span<span_columns, Span>(block, to), ...);
  }

  /// Spans are counted from the start of `block`.
  template <unsigned Columns, unsigned Span>
  HWY_INLINE void fold_span(std::size_t block, const destination& to) const {
    constexpr std::size_t vectors = Columns / Lanes;
    constexpr unsigned steps = Columns / codec::columns;
    constexpr address span_bytes = Columns * Traits::block_bytes / Traits::block_values;
    const address place = block * Traits::block_bytes + Span * span_bytes;
    std::byte* out = to.out + (block * Traits::block_values + Span * Columns) * sizeof(float);
    constexpr std::uint32_t identity =
        Reduction == host::reduction::max ? float_sign | float_infinity : 0;
    vec result[vectors];
    ROWPOOL_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      result[v] = most_rows == 1 || to.is_first
                      ? ops::as_floats(ops::bits(identity))
                      : ops::load(typename ops::floats{}, out + v * sizeof(vec));
    }
    for (const strip_row* each = rows_; each != rows_ + (most_rows == 1 ? 1 : count_); ++each) {
      host::prefetch_lines(each->ahead + place, span_bytes);
      const vec factor = ops::splat(each->factor);
      const block_row row = codec::from_block(each->row, block);
      ROWPOOL_UNROLL
      for (unsigned step = 0; step < steps; ++step) {
        const auto values = codec_.decode(row, Span * steps + step, factor);
        ROWPOOL_UNROLL
        for (std::size_t v = 0; v < codec::vectors; ++v) {
          vec& own = result[step * codec::vectors + v];
          own = Reduction == host::reduction::sum   ? values.added_to(v, own)
                : Reduction == host::reduction::max ? ops::max_or_nan(own, values[v])
                                                    : values[v];
        }
      }
    }
    if (Reduction == host::reduction::sum && to.factor != 1) {
      ops::template multiply<vectors>(result, to.factor);
    }
    ops::template store_all<vectors>(result, out, to.bypass_cache);
  }

  const codec codec_;
  const unsigned columns_;
  const address bytes_;
  std::int64_t count_ = 0;
  strip_row rows_[most_rows];
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
