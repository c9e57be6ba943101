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

#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/tables/detail/host/kernel_set.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

template <row_format Format, reduction Reduction>
void fold_row(const bag_list& bags, const column_range& range, std::int64_t i, address row,
              bool first, float* out) {
  const std::byte* codes = bytes_at(row + range.code_offset);
  const float weight = bags.weights != nullptr ? bags.weights[i] : 1;
  const fp8_format fp8 = range.fp8;
  [[maybe_unused]] float scale = 1;
  [[maybe_unused]] float bias = 0;
  if constexpr (has_scales(Format)) {
    const address scales = bags.scales != nullptr ? bags.scales[i] : row;
    scale = load_scale(bytes_at(scales + range.scale_offset), range.scale_type);
    bias = load_scale(bytes_at(scales + range.bias_offset), range.scale_type);
  }
  const std::int64_t columns = range.columns;
  for (std::int64_t column = 0; column < columns; ++column) {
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
std::int64_t portable_reduce(const bag_list& bags, const column_range& range) {
  const std::size_t bytes = to_size(code_bytes(Format, range.columns));
  const row_finder<void> rows(bags, 0);
  for (bag_cursor<void> bag(bags); !bag.at_end(); bag.next()) {
    if (!bag.read()) {
      return bag.number();
    }
    float* out = reinterpret_cast<float*>(writable_at(bag.out)) + range.column;
    std::fill_n(out, range.columns, 0.0F);
    for (const std::int64_t begin = bag.position; bag.position < bag.end; ++bag.position) {
      const std::int64_t i = bag.position;
      address row = 0;
      if (!rows.find(i, row)) {
        return bag.number();
      }
      prefetch_bytes(rows.row_ahead(i) + range.code_offset, std::min(bytes, max_prefetch_bytes));
      fold_row<Format, Reduction>(bags, range, i, row, i == begin, out);
    }
    if (Reduction == reduction::sum && bags.is_mean) {
      const float factor = bag.mean_factor();
      std::transform(out, out + range.columns, out, [factor](float sum) { return sum * factor; });
    }
  }
  return bags.ends.size();
}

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

inline std::int64_t portable_copy(const bag_list& bags, const column_range& range) {
  const std::size_t bytes = to_size(range.columns);
  const row_finder<void> rows(bags, 0);
  for (bag_cursor<void> bag(bags); !bag.at_end(); bag.next()) {
    address row = 0;
    if (!bag.read() || (bag.position < bag.end && !rows.find(bag.position, row))) {
      return bag.number();
    }
    if (bag.position == bag.end) {
      std::memset(writable_at(bag.out), 0, bytes);
    } else {
      prefetch_bytes(rows.row_ahead(bag.position), std::min(bytes, max_prefetch_bytes));
      std::memcpy(writable_at(bag.out), bytes_at(row), bytes);
      ++bag.position;
    }
  }
  return bags.ends.size();
}

template <class Traits>
constexpr format_kernels portable_kernels_of() {
  constexpr row_format format = Traits::compiled_as;
  format_kernels made{{{{{}, for_any_input(portable_reduce<format, reduction::sum>)},
                        {{}, for_any_input(portable_reduce<format, reduction::max>)},
                        {{}, for_any_input(portable_reduce<format, reduction::single>)}}},
                      nullptr};
  if constexpr (Traits::writable) {
    made.encode = portable_encode<format>;
  }
  return made;
}

inline const kernel_set& portable_kernels() {
  static constexpr kernel_set kernels{
      "portable",
      listed_formats::table([](auto traits) { return portable_kernels_of<decltype(traits)>(); }),
      portable_range,
      {{}, for_any_input(portable_copy)},
      [] {}};
  return kernels;
}

}  // namespace rowpool::detail::host
