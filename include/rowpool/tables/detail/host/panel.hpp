#pragma once

// Takes bags to the kernels that cover a panel: some or all of the columns of a table's rows.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/tables/detail/host/bag_ends.hpp>
#include <rowpool/tables/detail/host/kernel_set.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

/// The columns from `first_column` on that a buffer of `panel_columns` takes at a time. A row never
/// ends in a panel too narrow for vectors, whose sums would round in another way.
inline std::int64_t panel_width(std::int64_t width, std::int64_t first_column) {
  const std::int64_t rest = width - first_column;
  return rest <= panel_columns                      ? rest
         : rest < panel_columns + panel_columns / 2 ? panel_columns / 2
                                                    : panel_columns;
}

class panel {
 public:
  /// Whole rows.
  panel(const kernel_set& kernels, const table_view& table, reduction kind)
      : panel(kernels, table, kind, 0, table.width) {}

  panel(const kernel_set& kernels, const table_view& table, reduction kind,
        std::int64_t first_column, std::int64_t width)
      : format_(table.layout.format), range_(range_of(table, first_column, width)) {
    if (kind == reduction::copy) {
      range_.columns = row_bytes(table.layout, table.width);
      range_.code_offset = 0;
      choose(kernels.copy, 1);
    } else {
      choose(kernels.of(format_).reduce.data()[static_cast<int>(kind)],
             listed_formats::block_values(format_));
      plain_rows_ = !has_row_scales(format_) || (has_biases(format_) && range_.header_bytes > 0 &&
                                                 range_.scale_type == scale_type::fp16);
    }
  }

  /// Reduces bags into `width()` floats each, and returns how many, as a `reduce_kernel` does.
  [[nodiscard]] ROWPOOL_ALWAYS_INLINE std::int64_t try_run(const bag_list& bags) const {
    if (bags.ahead == 0 && bags.ends.size() < least_one_each_bags && has_kernel_ends(bags)) {
      return run_kernel(kernel_for(bags), bags);
    }
    return adapt_and_run(bags);
  }

  /// For bags and rows that are known to be good.
  void run(const bag_list& bags) const { static_cast<void>(try_run(bags)); }

  [[nodiscard]] std::int64_t width() const { return range_.columns + left_over_; }
  /// The columns that the main kernel keeps in registers, or 0 if it is not a SIMD kernel.
  [[nodiscard]] std::int32_t block_columns() const { return block_columns_; }

  static column_range range_of(const table_view& table, std::int64_t first_column,
                               std::int64_t width) {
    const row_layout& layout = table.layout;
    const auto scale =
        static_cast<address>(scale_offset(layout, table.width) +
                             listed_formats::scales_beside(layout.format, first_column));
    const auto header = static_cast<address>(code_offset(layout, table.width));
    const address to_bias = table.biases != nullptr
                                ? address_of(table.biases) - address_of(table.scales)
                                : static_cast<address>(bias_bytes(layout));
    return {0,
            width,
            header + static_cast<address>(code_bytes(layout.format, first_column)),
            scale,
            scale + to_bias,
            header,
            static_cast<address>(inline_scale_bytes(layout, table.width)) - header,
            layout.scale_type,
            fp8_format_of(layout),
            layout.table_scale};
  }

 private:
  void choose(const reducers& all, int per_byte) {
    // Blocks read whole bytes, so the columns in a row's last, partly filled byte are left over.
    const std::int64_t whole = range_.columns - range_.columns % per_byte;
    const block_kernel& block = all.best_for(whole);
    by_index_ = block.by_index.data();
    block_columns_ = block.columns;
    any_width_ = all.any_width.by_index[0].any;
    strips_ = code_bytes(format_, whole) >= least_strip_bytes ? all.strips : nullptr;
    left_over_ = static_cast<std::int16_t>(block.columns > 0 ? range_.columns - whole : 0);
    range_.columns -= left_over_;
  }

  [[nodiscard]] const kernels_by_input& kernels_for(const bag_list& bags) const {
    return by_index_[bags.indices.element_bytes() == 8 ? 1 : 0];
  }

  [[nodiscard]] reduce_kernel* kernel_for(const bag_list& bags) const {
    const kernels_by_input& own = kernels_for(bags);
    if (!plain_rows_) [[unlikely]] {
      return own.any;
    }
    return (bags.weights == nullptr ? own.plain : own.weighted)[bags.ahead > 0 ? 1 : 0];
  }

  ROWPOOL_ALWAYS_INLINE std::int64_t run_kernel(reduce_kernel* kernel, const bag_list& bags) const {
    const std::int64_t done = kernel(bags, range_);
    if (left_over_ > 0) [[unlikely]] {
      run_left_over(bags);
    }
    return done;
  }

  [[nodiscard]] ROWPOOL_NEVER_INLINE std::int64_t adapt_and_run(const bag_list& given) const {
    const kernels_by_input& own = kernels_for(given);
    const auto one_each =
        plain_rows_ ? own.one_each : std::array{own.any_one_each, own.any_one_each};
    if (one_each[0] != nullptr && left_over_ == 0 && given.ends.size() >= least_one_each_bags &&
        has_one_each(given)) {
      return run_one_each(given, one_each[0], one_each[1]);
    }
    return with_kernel_ends(given, [this](bag_list& bags) {
      return suits_strips(bags) ? strips_(bags, range_) : run_in_two(bags);
    });
  }

  [[nodiscard]] bool suits_strips(const bag_list& bags) const {
    const std::int64_t count = bags.ends.size();
    return strips_ != nullptr && bags.ahead > 0 && count > 0 &&
           bags.ends[count - 1] >= bags.begin + least_strip_rows * count;
  }

  /// The last indices have none to prefetch, so their bags get a call of their own.
  std::int64_t run_in_two(bag_list& bags) const {
    std::int64_t done = 0;
    if (bags.ahead > 0) {
      const index_span indices = bags.indices;
      bags.indices = indices.subspan(0, std::min(indices.size(), bags.prefetch_end));
      done = run_kernel(kernel_for(bags), bags);
      if (done == bags.ends.size()) {
        return done;
      }
      bags.indices = indices;
      skip_bags(bags, done, position_after(bags, done));
      if (bags.prefetch_end - bags.begin <= chunk_rows) {
        prefetch_rest(bags);
      }
      bags.ahead = 0;
    }
    return done + run_kernel(kernel_for(bags), bags);
  }

  /// Prefetches for the start of a bag that reaches past `prefetch_end`.
  void prefetch_rest(const bag_list& bags) const {
    const row_finder<void> rows(bags, range_.code_offset);
    const std::size_t bytes =
        std::min(to_size(code_bytes(format_, range_.columns)), max_head_bytes);
    for (std::int64_t i = bags.begin; i < bags.prefetch_end; ++i) {
      prefetch_bytes(rows.row_ahead(i), bytes);
    }
  }

  /// Runs the bags that have an index to prefetch `with` prefetches, and the last ones `without`.
  [[nodiscard]] std::int64_t run_one_each(bag_list bags, reduce_kernel* without,
                                          reduce_kernel* with) const {
    const index_span all = bags.ends;
    const std::int64_t early =
        bags.ahead > 0 ? std::clamp<std::int64_t>(bags.prefetch_end - bags.begin, 0, all.size())
                       : 0;
    bags.ends = all.subspan(0, early);
    if (const std::int64_t done = with(bags, range_); done < early || done == all.size()) {
      return done;
    }
    bags.begin += early;
    bags.out += early * bags.out_stride;
    bags.ends = all.subspan(0, all.size() - early);
    bags.ahead = 0;
    return early + without(bags, range_);
  }

  void run_left_over(const bag_list& bags) const {
    column_range rest = range_;
    rest.column = range_.columns;
    rest.columns = left_over_;
    rest.code_offset += static_cast<address>(code_bytes(format_, range_.columns));
    any_width_(bags, rest);
  }

  const kernels_by_input* by_index_ = nullptr;
  row_format format_;
  bool plain_rows_ = true;
  std::int16_t left_over_ = 0;
  std::int32_t block_columns_ = 0;
  column_range range_;
  reduce_kernel* any_width_ = nullptr;
  reduce_kernel* strips_ = nullptr;
};

}  // namespace rowpool::detail::host
