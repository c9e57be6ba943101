// Quantization's inner loops, over a batch of rows of floats.
//
// - `find_ranges` finds each row's least and greatest value, from which the caller chooses scales.
// - `encode_rows` writes the codes: in full vectors, then in ever narrower ones, and the last few
//   columns one at a time.

#if defined(ROWPOOL_KERNELS_CPU_ENCODE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ROWPOOL_KERNELS_CPU_ENCODE_INL
#undef ROWPOOL_KERNELS_CPU_ENCODE_INL
#else
#define ROWPOOL_KERNELS_CPU_ENCODE_INL
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <hwy/highway.h>

#include <rowpool/tables/detail/host/portable_kernels.hpp>

#include "codecs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace rowpool::detail::simd::HWY_NAMESPACE {

template <std::size_t Lanes>
void find_ranges(const host::float_rows& rows, value_range* ranges) {
  constexpr auto step = static_cast<std::int64_t>(Lanes);
  if (rows.width < step) {
    if constexpr (Lanes > 4) {
      find_ranges<Lanes / 2>(rows, ranges);
    } else {
      host::portable_range(rows, ranges);
    }
    return;
  }
  const typename lanes<Lanes>::floats tag;
  const auto zero = hn::Zero(tag);
  const std::int64_t last = rows.width - step;
  for (std::int64_t r = 0; r < rows.count; ++r) {
    const float* values = rows.row(r);
    // Starting from the last vector covers a width that is no multiple of the lanes.
    auto low = hn::LoadU(tag, values + last);
    auto high = low;
    // Zero times infinity or NaN is NaN.
    auto nan_if_not_finite = hn::Mul(low, zero);
    for (std::int64_t column = 0; column < last; column += step) {
      const auto next = hn::LoadU(tag, values + column);
      low = hn::Min(low, next);
      high = hn::Max(high, next);
      nan_if_not_finite = hn::Or(nan_if_not_finite, hn::Mul(next, zero));
    }
    ranges[r] = {hn::GetLane(hn::MinOfLanes(tag, low)), hn::GetLane(hn::MaxOfLanes(tag, high)),
                 hn::AllTrue(tag, hn::Eq(nan_if_not_finite, zero))};
  }
}

/// Encodes from `column` on, in ever narrower vectors and then one value at a time.
template <row_format Format, std::size_t Lanes>
HWY_INLINE void encode_row(const float* values, std::int64_t column, std::int64_t width,
                           const row_scaling& scaling, const fp8_format& fp8, std::byte* codes) {
  using unit = codec<Format, Lanes>;
  constexpr auto step = static_cast<std::int64_t>(unit::unit_columns);
  for (std::byte* to = codes + code_bytes(Format, column); column + step <= width; column += step) {
    unit::encode(values + column, scaling, fp8, to);
    to += unit::unit_bytes;
  }
  if (column == width) {
    return;
  }
  if constexpr (Lanes > 4) {
    encode_row<Format, Lanes / 2>(values, column, width, scaling, fp8, codes);
  } else {
    format_traits<Format>::encode(values, column, width, scaling, fp8, codes);
  }
}

template <row_format Format, std::size_t Lanes>
void encode_rows(const host::float_rows& shared_rows, const row_scaling* scalings,
                 const row_layout& layout, const host::encoded_rows& shared_to) {
  // Copies, which the compiler knows that stores to the codes cannot change.
  const host::float_rows rows = shared_rows;
  const host::encoded_rows to = shared_to;
  const fp8_format fp8 = fp8_format_of(layout);
  const std::size_t source_bytes = static_cast<std::size_t>(rows.width) * sizeof(float);
  const auto next_batch = static_cast<host::address>(rows.count * rows.stride) * sizeof(float);
  for (std::int64_t r = 0; r < rows.count; ++r) {
    if constexpr (!takes_any_value(Format)) {
      // These rows were fetched to find their ranges; the next batch's are fetched meanwhile.
      host::prefetch_lines(host::address_of(rows.row(r)) + next_batch,
                           std::min(source_bytes, host::max_prefetch_bytes));
    }
    const row_scaling scaling = has_scales(Format) ? scalings[r] : row_scaling{};
    encode_row<Format, Lanes>(rows.row(r), 0, rows.width, scaling, fp8,
                              to.codes + r * to.code_stride);
  }
}

/// The format's own encoder, which the compiler vectorizes for this target.
template <row_format Format>
ROWPOOL_FLATTEN void encode_blocks(const host::float_rows& rows, const row_scaling* scalings,
                                   const row_layout& layout, const host::encoded_rows& to) {
  host::portable_encode<Format>(rows, scalings, layout, to);
}

}  // namespace rowpool::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
