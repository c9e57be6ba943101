#pragma once

// Turns rows of floats into any row format, for quantization and for a lookup's output alike.

#include <algorithm>
#include <array>
#include <cstdint>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/tables/detail/host/kernel_set.hpp>

namespace rowpool::detail::host {

/// Writes `rows` as the columns from `first_column` on of `to`'s rows from `first_row` on.
inline void write_rows(const kernel_set& kernels, const float_rows& rows,
                       const row_scaling* scalings, const mutable_table_view& to,
                       std::int64_t first_row, std::int64_t first_column) {
  const row_format format = to.layout.format;
  const bool is_apart = keeps_scales(to.layout, scale_placement::separate);
  kernels.of(format).encode(
      rows, scalings, to.layout,
      {to.codes(first_row) + code_bytes(format, first_column), to.row_stride,
       has_scales(format)
           ? to.scale(first_row) + listed_formats::scales_beside(format, first_column)
           : nullptr,
       is_apart ? to.scale_stride : to.row_stride});
  for (std::int64_t r = 0; has_biases(format) && r < rows.count; ++r) {
    store_scale(to.scale(first_row + r), to.layout.scale_type, scalings[r].scale);
    store_scale(to.bias(first_row + r), to.layout.scale_type, scalings[r].bias);
  }
}

/// Fills `scalings` for `count` rows. Returns the first row that the layout refuses, or `count`.
inline std::int64_t choose_scalings(const row_layout& layout, const value_range* ranges,
                                    std::int64_t count, row_scaling* scalings) {
  return listed_formats::visit(
      layout.format, std::int64_t{0}, [&]<class Traits>(Traits /*traits*/) {
        std::int64_t r = 0;
        while (r < count && choose_scaling<Traits>(layout, ranges[r], scalings[r])) {
          ++r;
        }
        return r;
      });
}

enum class encode_mode : std::uint8_t { write, check };

/// Encodes whole rows. Returns the first that the format refuses, or `rows.count`.
inline std::int64_t encode_rows(const kernel_set& kernels, const float_rows& rows,
                                const mutable_table_view& to, std::int64_t first_row,
                                encode_mode mode = encode_mode::write) {
  if (takes_any_value(to.layout.format)) {
    if (mode == encode_mode::write) {
      write_rows(kernels, rows, nullptr, to, first_row, 0);
    }
    return rows.count;
  }
  // Several rows at a time, so that their divisions overlap; few, so that they stay in L1.
  constexpr std::int64_t batch = 16;
  std::array<value_range, batch> ranges;
  std::array<row_scaling, batch> scalings;
  for (std::int64_t first = 0; first < rows.count; first += batch) {
    const float_rows some{rows.row(first), rows.stride, std::min(batch, rows.count - first),
                          rows.width};
    kernels.range(some, ranges.data());
    const std::int64_t accepted =
        choose_scalings(to.layout, ranges.data(), some.count, scalings.data());
    if (accepted < some.count) {
      return first + accepted;
    }
    if (mode == encode_mode::write) {
      write_rows(kernels, some, scalings.data(), to, first_row + first, 0);
    }
  }
  return rows.count;
}

/// Encodes a row too wide to hold at once. Its panels are given in order, twice if the format needs
/// the whole row's range first.
class wide_row_encoder {
 public:
  static bool needs_range(const row_layout& layout) { return !takes_any_value(layout.format); }

  void measure(const kernel_set& kernels, const float_rows& values, std::int64_t first_column) {
    value_range range{};
    kernels.range(values, &range);
    if (first_column == 0) {
      range_ = range;
    }
    range_.include(range);
  }

  [[nodiscard]] const value_range& range() const { return range_; }

  /// Returns false, and writes nothing, if the format refuses the row.
  [[nodiscard]] bool encode(const kernel_set& kernels, const float_rows& values,
                            const mutable_table_view& to, std::int64_t row,
                            std::int64_t first_column,
                            encode_mode mode = encode_mode::write) const {
    row_scaling scaling{};
    if (needs_range(to.layout) && choose_scalings(to.layout, &range_, 1, &scaling) == 0) {
      return false;
    }
    if (mode == encode_mode::write) {
      write_rows(kernels, values, &scaling, to, row, first_column);
    }
    return true;
  }

 private:
  value_range range_{};
};

}  // namespace rowpool::detail::host
