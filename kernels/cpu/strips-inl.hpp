// Sums wide rows that have no scales, front to back.
//
// The processor's prefetcher follows only a few rows at a time, but keeps more misses under way
// than prefetch instructions can. So a bag goes in strips of a few rows, whose sums wait in the
// output for the next strip. Rows are added in the same order as in pool-inl.hpp, with the same
// bits.

#if defined(ROWPOOL_KERNELS_CPU_STRIPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_STRIPS_INL
#undef ROWPOOL_KERNELS_CPU_STRIPS_INL
#else
#define ROWPOOL_KERNELS_CPU_STRIPS_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <hwy/highway.h>

#include "block_reader-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

template <class Block>
class strip_summer {
  using ops = typename Block::ops;
  using unit = typename Block::unit;
  using vec = typename ops::vec;
  using address = host::address;
  static constexpr address bytes = Block::units * unit::unit_bytes;
  static constexpr address out_bytes = Block::vectors * sizeof(vec);
  static constexpr std::int64_t most_rows = 16;

 public:
  static std::int64_t run(const host::bag_list& bags, const host::column_range& range) {
    const host::row_finder<void> rows(bags, range.code_offset);
    strip_summer strip(range);
    for (host::bag_cursor<void> bag(bags); !bag.at_end(); bag.next()) {
      if (!bag.read()) {
        return bag.number();
      }
      const std::int64_t strips = std::max<std::int64_t>(
          ceil_div(bag.end - bag.position, strip.is_long_ ? most_rows * 3 / 4 : most_rows), 1);
      for (std::int64_t left = strips; left > 0; --left) {
        if (!strip.take(bags, rows, bag.position, ceil_div(bag.end - bag.position, left))) {
          return bag.number();
        }
        bag.position += strip.count_;
        strip.add(bag.out, left == strips, left == 1 && bags.is_mean ? bag.mean_factor() : 1,
                  strips == 1 && bags.bypass_cache);
      }
    }
    return bags.ends.size();
  }

 private:
  HWY_INLINE explicit strip_summer(const host::column_range& range)
      : fp8_(range.fp8),
        row_bytes_(static_cast<address>(range.columns) * unit::unit_bytes / unit::unit_columns),
        is_long_(row_bytes_ >= 4096),
        lead_(is_long_ ? 1024 : 512) {}

  HWY_INLINE bool take(const host::bag_list& bags, const host::row_finder<void>& rows,
                       std::int64_t first, std::int64_t count) {
    count_ = count;
    for (std::int64_t r = 0; r < count; ++r) {
      if (!rows.find(first + r, rows_[r])) {
        return false;
      }
      next_rows_[r] = rows_[r];
      if (const std::int64_t next = first + count + r; next < bags.prefetch_end + bags.ahead) {
        next_rows_[r] = rows.row_ahead(next - bags.ahead);
      }
      weights_[r] = bags.weights != nullptr ? bags.weights[first + r] : 1;
    }
    return true;
  }

  HWY_INLINE void add(address result, bool is_first, float factor, bool bypass_cache) {
    const address last = row_bytes_ - bytes;
    for (address place = 0;; place = std::min(place + bytes, last)) {
      std::byte* out = host::writable_at(result + place * out_bytes / bytes);
      // The last block may overlap the one before, whose sums are a strip further.
      const std::byte* so_far = place == last ? last_sums_ : out;
      vec sums[Block::vectors];
      ROWPOOL_UNROLL
      for (std::size_t v = 0; v < Block::vectors; ++v) {
        sums[v] =
            is_first ? ops::splat(0) : ops::load(typename ops::floats{}, so_far + v * sizeof(vec));
      }
      // Long rows need only be started.
      if (place + lead_ >= row_bytes_) {
        add_rows(place, next_rows_, place + lead_ - row_bytes_, sums);
      } else {
        add_rows(place, is_long_ ? nullptr : rows_, place + lead_, sums);
      }
      if (factor != 1) {
        ops::template multiply<Block::vectors>(sums, factor);
      }
      ops::template store_all<Block::vectors>(sums, out, bypass_cache);
      if (place == last) {
        ops::template store_all<Block::vectors>(sums, last_sums_, false);
        return;
      }
    }
  }

  /// Prefetches a block at `place_ahead` in each row of `ahead`, if any.
  HWY_INLINE void add_rows(address place, const address* ahead, address place_ahead,
                           vec* sums) const {
    for (std::int64_t r = 0; r < count_; ++r) {
      if (ahead != nullptr) {
        host::prefetch_lines(ahead[r] + place_ahead, bytes);
      }
      const std::byte* codes = host::bytes_at(rows_[r] + place);
      const vec weight = ops::splat(weights_[r]);
      ROWPOOL_UNROLL
      for (std::size_t u = 0; u < Block::units; ++u) {
        vec values[unit::vectors];
        unit::decode(codes + u * unit::unit_bytes, fp8_, values);
        ROWPOOL_UNROLL
        for (std::size_t v = 0; v < unit::vectors; ++v) {
          vec& sum = sums[u * unit::vectors + v];
          sum = hn::MulAdd(values[v], weight, sum);
        }
      }
    }
  }

  alignas(vec) std::byte last_sums_[out_bytes];
  address rows_[most_rows];
  address next_rows_[most_rows];  ///< Those that follow, as far as the list has any.
  float weights_[most_rows];
  std::int64_t count_ = 0;
  const fp8_format fp8_;
  const address row_bytes_;
  const bool is_long_;
  const address lead_;  ///< How many bytes ahead it prefetches.
};

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
