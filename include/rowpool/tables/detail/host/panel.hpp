#pragma once

// Chooses the kernels that cover a panel: up to `panel_columns` columns of a table's rows.

#include <algorithm>
#include <array>
#include <cstdint>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/tables/detail/host/kernel_set.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

/// The weights of an unweighted bag, and the factors of a sum: one kernel then serves all.
inline constexpr auto ones = [] {
  std::array<float, tile_capacity> values{};
  values.fill(1);
  return values;
}();

/// The ends of bags that have one row each.
inline constexpr auto one_row_each = [] {
  std::array<std::int32_t, tile_capacity> ends{};
  for (std::size_t bag = 0; bag < ends.size(); ++bag) {
    ends[bag] = static_cast<std::int32_t>(bag + 1);
  }
  return ends;
}();

inline std::int32_t panel_width(std::int64_t width, std::int64_t first_column) {
  return static_cast<std::int32_t>(std::min<std::int64_t>(width - first_column, panel_columns));
}

class panel {
 public:
  panel(const kernel_set& kernels, const table_view& table, reduction kind,
        std::int64_t first_column)
      : width_(panel_width(table.width, first_column)), decoding_(decoding_of(table, width_)) {
    const format_kernels& format = kernels.of(table.layout.format);
    const auto which = static_cast<std::size_t>(kind);
    // Blocks read whole bytes, so the columns in a row's last, partly filled byte are left over.
    const int per_byte = listed_formats::block_values(table.layout.format);
    const std::int32_t whole = width_ - width_ % per_byte;
    const auto widest = std::ranges::find_if(
        format.blocks, [&](const block_kernels& block) { return block.columns <= whole; });
    std::int32_t done = 0;
    if (widest != format.blocks.end()) {
      done = whole - whole % widest->columns;
      add(widest->kernels[which], 0, done);
      if (done < whole) {
        // One more block, ending at the last column, redoes a few columns with the same result.
        // That needs no masks, and reads nothing outside the row.
        auto last = widest;
        while (last + 1 != format.blocks.end() && (last + 1)->columns >= whole - done) {
          ++last;
        }
        add(last->kernels[which], whole - last->columns, last->columns);
        done = whole;
      }
      block_columns_ = widest->columns;
    }
    if (done < width_) {
      add(format.any_width[which], done, width_ - done);
    }
    for (column_range& range : ranges_) {
      range.code_offset = static_cast<std::size_t>(
          code_offset(table.layout) + code_bytes(table.layout.format, first_column + range.column));
    }
  }

  /// Reduces each bag into `width()` floats.
  void run(const resolved_bags& bags) const {
    for (std::size_t p = 0; p < range_count_; ++p) {
      ranges_[p].kernel(bags, ranges_[p], decoding_);
    }
  }

  [[nodiscard]] std::int32_t width() const { return width_; }
  [[nodiscard]] const row_decoding& decoding() const { return decoding_; }

  /// The columns that the main kernel keeps in registers, or 0 if it is not a SIMD kernel.
  [[nodiscard]] std::int32_t block_columns() const { return block_columns_; }

 private:
  static row_decoding decoding_of(const table_view& table, std::int32_t width) {
    const bool separate = keeps_scales(table.layout, scale_placement::separate);
    const auto scale = static_cast<address>(scale_offset(table.layout, table.width));
    const address to_bias = separate ? address_of(table.biases) - address_of(table.scales)
                                     : static_cast<address>(scale_bytes(table.layout));
    return {scale,
            scale + to_bias,
            static_cast<address>(code_offset(table.layout)),
            keeps_scales(table.layout, scale_placement::back) ? 2 * to_bias : 0,
            table.layout.scale_type,
            separate,
            table.layout.scale_type == scale_type::fp16 && to_bias == sizeof(float16),
            lookahead_for(row_bytes(table.layout, width)),
            fp8_format_of(table.layout)};
  }

  void add(reduce_kernel* kernel, std::int32_t column, std::int32_t columns) {
    ranges_[range_count_++] = {kernel, column, columns, 0};
  }

  std::int32_t width_;
  std::int32_t block_columns_ = 0;
  std::size_t range_count_ = 0;
  row_decoding decoding_;
  std::array<column_range, 3> ranges_{};
};

}  // namespace rowpool::detail::host
