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

/// What `column_range::scale_offset` counts from, for the index at `position`.
ROWPOOL_ALWAYS_INLINE address scales_of(const bag_list& bags, std::int64_t position, address row) {
  return bags.scales != nullptr ? bags.scales[position] : row;
}

/// Calls `take(column, value)` for each column of a range, in the row of index `i`.
template <row_format Format, class Take>
void decode_row(const bag_list& bags, const column_range& range, std::int64_t i, address row,
                const Take& take) {
  using traits = format_traits<Format>;
  const std::byte* codes = bytes_at(row + range.code_offset);
  [[maybe_unused]] const address scales = scales_of(bags, i, row);
  const std::int64_t columns = range.columns;
  if constexpr (block_format<traits>) {
    for (std::int64_t first = 0; first < columns; first += piece_values) {
      const piece_decoder<traits> piece({codes, bytes_at(scales + range.scale_offset)},
                                        static_cast<unsigned>(first / piece_values),
                                        range.table_scale);
      for (unsigned within = 0; within < piece_values; ++within) {
        take(first + within, piece[within]);
      }
    }
  } else {
    const fp8_format fp8 = range.fp8;
    const auto read = [&](bool has, address offset) {
      return has ? load_scale(bytes_at(scales + offset), range.scale_type) : 0;
    };
    const float scale = read(has_row_scales(Format), range.scale_offset);
    const float bias = read(has_biases(Format), range.bias_offset);
    for (std::int64_t column = 0; column < columns; ++column) {
      const float code = traits::decode(codes, column, fp8);
      take(column, has_biases(Format)       ? scale * code + bias
                   : has_row_scales(Format) ? scale * code
                                            : code);
    }
  }
}

template <row_format Format, reduction Reduction>
void fold_row(const bag_list& bags, const column_range& range, std::int64_t i, address row,
              bool first, float* out) {
  const float weight = bags.weights != nullptr ? bags.weights[i] : 1;
  decode_row<Format>(bags, range, i, row, [=](std::int64_t column, float value) {
    if constexpr (Reduction == reduction::sum) {
      out[column] += weight * value;
    } else if constexpr (Reduction == reduction::max) {
      out[column] = first ? weight * value : max_or_nan(out[column], weight * value);
    } else {
      out[column] = value;
    }
  });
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
bool portable_dot(const bag_list& bags, const column_range& range, const dot_query& query,
                  float* scores) {
  const row_finder<void> rows(bags, 0);
  for (std::int64_t i = bags.begin; i < bags.indices.size(); ++i) {
    address row = 0;
    if (!rows.find(i, row)) {
      return false;
    }
    // Several sums, since each addition waits for the one before.
    std::array<float, 4> sums{};
    decode_row<Format>(bags, range, i, row, [&](std::int64_t column, float value) {
      sums[to_size(column) % 4] += query.values[column] * value;
    });
    *scores++ = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  }
  return true;
}

template <row_format Format>
void portable_encode(const float_rows& rows, const row_scaling* scalings, const row_layout& layout,
                     const encoded_rows& to) {
  using traits = format_traits<Format>;
  for (std::int64_t r = 0; r < rows.count; ++r) {
    std::byte* codes = to.codes + r * to.code_stride;
    if constexpr (block_format<traits>) {
      for (std::int64_t block = 0; block < rows.width / traits::block_values; ++block) {
        traits::encode_block(
            rows.row(r) + block * traits::block_values, layout.table_scale,
            codes + block * traits::block_bytes,
            has_scales(Format) ? to.scales + r * to.scale_stride + block : nullptr);
      }
    } else {
      traits::encode(rows.row(r), 0, rows.width, has_scales(Format) ? scalings[r] : row_scaling{},
                     fp8_format_of(layout), codes);
    }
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
                      nullptr,
                      portable_dot<format>};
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
