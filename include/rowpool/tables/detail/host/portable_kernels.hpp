#pragma once

// The host's kernels in plain C++, which need no library. They are the whole of the portable back
// end, and the SIMD kernel sets use them for columns that no vector fits.
//
// A reduction adds one row at a time into the output, a value at a time, by the format's own
// `decode`.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/tables/detail/host/kernel_set.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

template <row_format Format, reduction Reduction>
void fold_row(const resolved_bags& bags, const column_range& range, const row_decoding& decoding,
              std::int32_t i, bool first, float* out) {
  const std::byte* codes = bytes_at(bags.rows[i] + range.code_offset);
  const float weight = Reduction == reduction::single ? 1 : bags.weights[i];
  const fp8_format fp8 = decoding.fp8;
  [[maybe_unused]] float scale = 1;
  [[maybe_unused]] float bias = 0;
  if constexpr (has_scales(Format)) {
    scale = load_scale(bytes_at(bags.scales[i] + decoding.scale_offset), decoding.scale_type);
    bias = load_scale(bytes_at(bags.scales[i] + decoding.bias_offset), decoding.scale_type);
  }
  const std::int32_t columns = range.columns;
  for (std::int32_t column = 0; column < columns; ++column) {
    float value = format_traits<Format>::decode(codes, column, fp8);
    if constexpr (has_scales(Format)) {
      value = scale * value + bias;
    }
    if constexpr (Reduction == reduction::sum) {
      out[column] += weight * value;
    } else if constexpr (Reduction == reduction::max) {
      out[column] = first ? weight * value : max_or_nan(out[column], weight * value);
    } else {
      out[column] = value;
    }
  }
}

template <row_format Format, reduction Reduction>
void portable_reduce(const resolved_bags& bags, const column_range& range,
                     const row_decoding& decoding) {
  const auto bytes = static_cast<std::size_t>(code_bytes(Format, range.columns));
  std::int32_t begin = bags.begin;
  for (std::int32_t bag = 0; bag < bags.count; ++bag) {
    float* out = bags.out + bag * bags.out_stride + range.column;
    std::fill_n(out, range.columns, 0.0F);
    for (std::int32_t i = begin; i < bags.ends[bag]; ++i) {
      prefetch_lines(bags.rows[i + decoding.lookahead] + range.code_offset, bytes);
      fold_row<Format, Reduction>(bags, range, decoding, i, i == begin, out);
    }
    if constexpr (Reduction == reduction::sum) {
      const float factor = bags.factors[bag];
      std::transform(out, out + range.columns, out, [factor](float sum) { return sum * factor; });
    }
    begin = bags.ends[bag];
  }
}

template <row_format Format>
inline constexpr reduce_kernels portable_reducers = {portable_reduce<Format, reduction::sum>,
                                                     portable_reduce<Format, reduction::max>,
                                                     portable_reduce<Format, reduction::single>};

template <row_format Format>
void portable_encode(const float_rows& rows, const row_scaling* scalings, const fp8_format& fp8,
                     std::byte* codes, std::int64_t code_stride) {
  for (std::int64_t r = 0; r < rows.count; ++r) {
    format_traits<Format>::encode(rows.row(r), 0, rows.width,
                                  has_scales(Format) ? scalings[r] : row_scaling{}, fp8,
                                  codes + r * code_stride);
  }
}

inline void portable_range(const float_rows& rows, value_range* ranges) {
  for (std::int64_t r = 0; r < rows.count; ++r) {
    const float* values = rows.row(r);
    value_range range{values[0], values[0], true};
    for (std::int64_t column = 0; column < rows.width; ++column) {
      range.include({values[column], values[column], is_finite(values[column])});
    }
    ranges[r] = range;
  }
}

inline void portable_copy(const resolved_bags& from, std::size_t bytes, std::int32_t lookahead,
                          std::byte* to, std::int64_t to_stride) {
  std::int32_t row = from.begin;
  for (std::int32_t bag = 0; bag < from.count; ++bag) {
    if (row == from.ends[bag]) {
      std::memset(to + bag * to_stride, 0, bytes);
    } else {
      prefetch_lines(from.rows[row + lookahead], std::min(bytes, max_prefetch_bytes));
      std::memcpy(to + bag * to_stride, bytes_at(from.rows[row++]), bytes);
    }
  }
}

/// Has no branches, so that compilers vectorize it for whichever instruction set inlines it.
template <class Index>
ROWPOOL_ALWAYS_INLINE bool locate_rows(const Index* indices, std::int32_t count, std::int64_t limit,
                                       std::int64_t padding, address base, std::int64_t stride,
                                       address* out) {
  using word = std::make_unsigned_t<Index>;
  constexpr std::int64_t largest = std::numeric_limits<Index>::max();
  if (limit == 0) {
    return count == 0;
  }
  const auto last = static_cast<word>(std::min(limit - 1, largest));
  const auto skipped = static_cast<word>(padding >= 0 && padding <= largest ? padding : -1);
  // An index that is negative or beyond the last sets the top bit.
  word bad = 0;
  for (std::int32_t i = 0; i < count; ++i) {
    const auto index = static_cast<word>(indices[i]);
    bad |= index | (last - index) | (index == skipped ? ~word{0} : 0);
    out[i] = base + static_cast<address>(index) * static_cast<address>(stride);
  }
  return static_cast<Index>(bad) >= 0;
}

template <class Index>
bool portable_locate(const Index* indices, std::int32_t count, std::int64_t limit,
                     std::int64_t padding, address base, std::int64_t stride, address* out) {
  return locate_rows(indices, count, limit, padding, base, stride, out);
}

inline const kernel_set& portable_kernels() {
  static constexpr kernel_set kernels{
      "portable",
      listed_formats::table([]<class Traits>(Traits /*traits*/) {
        format_kernels made{{}, portable_reducers<Traits::compiled_as>, nullptr};
        if constexpr (Traits::writable) {
          made.encode = portable_encode<Traits::compiled_as>;
        }
        return made;
      }),
      portable_range,
      portable_copy,
      [] {},
      portable_locate<std::int32_t>,
      portable_locate<std::int64_t>};
  return kernels;
}

}  // namespace rowpool::detail::host
